"""The only code that knows OpenClaw: its folders, file names, tables, RPCs and command line."""
