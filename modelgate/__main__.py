from modelgate.cli import run

run()
