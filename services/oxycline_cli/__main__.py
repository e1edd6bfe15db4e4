from oxycline_cli.main import main

main()
