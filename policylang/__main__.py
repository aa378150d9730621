from policylang.cli.app import main

main()
