"""Make an account, with a private home and a random password, for each new login in a list."""

import argparse
import grp
import pwd
import re
import secrets
import subprocess
from pathlib import Path

from accounts import GROUP, LECTURERS, as_root, members

LOGIN = re.compile(r"[a-z][a-z0-9_.-]{0,31}")  # JupyterHub puts what is typed into lower case.
LETTERS = "abcdefghjkmnpqrstuvwxyz"  # none that looks like a digit


def new_logins(class_list: Path) -> list[str]:
    """Check the whole list before any account is made."""
    lines = class_list.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    logins = list(dict.fromkeys(filter(None, map(str.strip, lines))))
    if not logins:
        raise ValueError(f"{class_list} is empty. Put one login on each line.")
    if bad := [login for login in logins if not LOGIN.fullmatch(login)]:
        raise ValueError(
            f"{class_list} has lines that are not logins, such as {bad[0][:50]!r}. Give one on "
            "each line, in UTF-8: a small letter, then up to 31 of a-z, 0-9, '_', '.' and '-'."
        )
    if re.fullmatch(r"(login|user|student)s?[_.-]?(name|id)?s?", logins[0]):
        raise ValueError(f"{class_list} begins with the heading {logins[0]!r}. Delete that line.")
    enrolled = members()
    new = [login for login in logins if login not in enrolled]
    used = {user.pw_name for user in pwd.getpwall()} | {group.gr_name for group in grp.getgrall()}
    # useradd would give a new student a home that someone else has left behind.
    if taken := [login for login in new if login in used or Path("/home", login).exists()]:
        raise ValueError(
            f"This machine already has a user, group or home called {', '.join(taken)}. Choose "
            f"another login, or let an existing user in with `gpasswd --add LOGIN {GROUP}`."
        )
    return new


def add(login: str) -> str:
    """Return the password."""
    password = "-".join("".join(secrets.choice(LETTERS) for _ in range(4)) for _ in range(3))
    home = ["--create-home", "--base-dir", "/home", "--key", "HOME_MODE=0700"]
    groups = ["--user-group", "--groups", GROUP]
    subprocess.run(["useradd", *home, *groups, "--shell", "/bin/bash", login], check=True)
    subprocess.run(["chpasswd"], input=f"{login}:{password}\n", encoding="utf-8", check=True)
    return password


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("class_list", type=Path, help="a text file with one login on each line")
    parser.add_argument("passwords", type=Path, help="a CSV file, to which new rows are added")
    args = parser.parse_args()
    with as_root(parser):
        logins = new_logins(args.class_list)
        if args.passwords.resolve() == args.class_list.resolve():
            raise ValueError("Give another file for the passwords than the class list.")
        with args.passwords.open("a", encoding="utf-8") as passwords:
            for group in (GROUP, LECTURERS):
                subprocess.run(["groupadd", "--force", group], check=True)
            if passwords.tell() == 0:
                print("login,password", file=passwords)
            for login in logins:
                print(f"{login},{add(login)}", file=passwords, flush=True)
    print(f"New accounts: {len(logins)}. The passwords are in {args.passwords}.")


if __name__ == "__main__":
    main()
