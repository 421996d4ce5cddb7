"""DVC: the files that `.dvc` files and `dvc.lock` stand for."""
