"""The one gate through which every change passes: it reads the mode and the holds, records intent, rechecks, acts."""
