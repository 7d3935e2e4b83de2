from mlassess.cli import main

main()
