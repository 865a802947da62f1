from blockformer.cli import main

main(prog_name="blockformer")
