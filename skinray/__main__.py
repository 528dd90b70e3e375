from skinray.cli import main

main()
