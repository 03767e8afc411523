from ablative.cli import main

main()
