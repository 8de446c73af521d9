from retentiond.cli.app import main

main()
