from shardroute.cli.main import main

main()
