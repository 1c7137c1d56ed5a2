from matchwell.cli import main

main()
