from mhopt.cli.main import main

main()
