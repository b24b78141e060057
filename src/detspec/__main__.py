from detspec.cli import main

main(prog_name="detspec")
