"""A term on a real hub, by the commands of docs/hub.md, seen through Chromium."""

import csv
import pwd
import shlex
import shutil
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import nbformat
import pytest

from tests.hub.trial import manual, processes_of, trial, wait_until
from tools.classroom import PATIENCE, PROJECTOR, Notebook, chromium, drag

pytestmark = pytest.mark.hub

HOMEWORK = "homework/hw1_posterior.ipynb"
LECTURE = "lectures/06_bayesian_neural_networks.ipynb"
LOG_JOINT = """
def log_joint(weights, design, y, prior_sd, noise_sd):
    def log_normal(z, sd):
        return np.sum(-0.5 * np.log(2 * np.pi * sd**2) - z**2 / (2 * sd**2))
    return log_normal(y - design @ weights, noise_sd) + log_normal(weights, prior_sd)
"""
MAP_WEIGHTS = """
def map_weights(design, y, prior_sd, noise_sd):
    penalty = (noise_sd / prior_sd) ** 2 * np.eye(design.shape[1])
    return np.linalg.solve(design.T @ design + penalty, design.T @ y)
"""


@pytest.fixture(scope="module")
def hub(request):
    if "hub" not in request.config.option.markexpr:
        pytest.skip("it makes system users: ask for it with `-m hub`")
    with trial() as hub:
        yield hub
    assert not hub.logins & {user.pw_name for user in pwd.getpwall()}
    assert not list(Path("/home").glob(f"{hub.group}*"))


@pytest.fixture
def browser(hub):
    with chromium() as browser:
        yield browser


def course_of(login):
    return Path(pwd.getpwnam(login).pw_dir, "bnn-course")


@contextmanager
def log_in(browser, link, login, password):
    with browser.new_context(viewport=PROJECTOR, ignore_https_errors=True) as context:
        context.set_default_timeout(1000 * PATIENCE)
        page = context.new_page()
        page.goto(link)
        page.get_by_label("Username").fill(login)
        page.get_by_label("Password").fill(password)
        page.get_by_role("button", name="Sign in").click()
        yield Notebook(page)


def wait_for(notebook, path):
    notebook.page.wait_for_function(
        "path => window.jupyterapp?.shell.currentWidget?.context?.path === path"
        " && window.jupyterapp.shell.currentWidget.context.isReady",
        arg=path,
    )
    notebook.wait_for_kernel()


def open_file(notebook, path):
    notebook.command("docmanager:open", path=path)
    wait_for(notebook, path)


def index_of(path, start):
    cells = nbformat.read(path, as_version=4).cells
    return next(i for i, cell in enumerate(cells) if cell.source.startswith(start))


def shell(notebook, command):
    """What a command prints, when the student runs it from a cell."""
    return notebook.evaluate(f"__import__('subprocess').getoutput({command!r})")


def leave_a_program_running(notebook):
    """It ends only if the kernel is shut down, and not if the kernel is merely orphaned."""
    assert notebook.evaluate("__import__('subprocess').Popen(['sleep', '3600']).poll()") == "None"


def drag_a_slider(notebook, login):
    path = course_of(login) / LECTURE
    cells = nbformat.read(path, as_version=4).cells
    explorer = index_of(path, "bt.explorers.")
    for index in range(explorer + 1):
        if cells[index].cell_type == "code":
            notebook.run_cell(index)
    panel = notebook.explorer(explorer)
    before = panel.rest()
    with panel.new_frame():
        drag(panel.controls.filter(has=notebook.page.locator("[type=range]")).first, 0.9)
    assert panel.rest() != before
    assert panel.error.is_hidden()
    assert notebook.complaints() == []
    notebook.save()
    assert "This is a saved picture" in path.read_text(encoding="utf-8")


def answer(notebook, login, sources):
    open_file(notebook, HOMEWORK)
    for source in sources:
        notebook.set_source(index_of(course_of(login) / HOMEWORK, source[1:14]), source)
    notebook.save()


def test_a_term(hub, browser):
    ada, bob, eve = map(hub.login, ["ada", "bob", "eve"])  # Eve never comes.
    passwords = hub.enrol([ada, bob, eve])
    masters = hub.root / "bnn-teach/notebooks/solutions"
    link, master = *manual("What students get"), masters / Path(HOMEWORK).name
    assert master.is_file()
    assert not list(hub.environment.rglob("solutions/*.ipynb"))

    # The shipped course.
    with hub.running("Start"):
        outsider = hub.login("out")
        hub.run(f"useradd --create-home {outsider}; echo {outsider}:right-password | chpasswd")
        for login, password in [(ada, passwords[bob]), (outsider, "right-password")]:
            with log_in(browser, hub.url, login, password) as refused:
                refused.page.get_by_text("Invalid username or password").wait_for()
            assert processes_of(login) == []

        with (
            log_in(browser, hub.url, ada, passwords[ada]) as adas,
            log_in(browser, hub.local(link), bob, passwords[bob]) as bobs,
        ):
            wait_for(adas, "lectures/00_getting_started.ipynb")
            open_file(adas, LECTURE)
            wait_for(bobs, LECTURE)
            for notebook, login, sources in [
                (adas, ada, [LOG_JOINT, MAP_WEIGHTS]),
                (bobs, bob, [LOG_JOINT, MAP_WEIGHTS.replace("** 2", "** 1")]),
            ]:
                drag_a_slider(notebook, login)
                assert notebook.page.get_by_role("button", name="Slides").count() > 0
                assert notebook.page.get_by_text("Jupyter news").count() == 0
                assert shell(notebook, "echo $(whoami) $OPENBLAS_NUM_THREADS") == f"'{login} 1'"
                assert "ipc" in notebook.evaluate("get_ipython().kernel.parent.transport")
                answer(notebook, login, sources)
                owners = {path.owner() for path in course_of(login).parent.rglob("*")}
                assert owners == {login}

            for notebook, other in [(adas, bob), (bobs, ada)]:
                for path in [course_of(other) / HOMEWORK, master, hub.root / "passwords.csv"]:
                    assert "Permission denied" in shell(notebook, f"LC_ALL=C cat {path}")
                page = notebook.page.context.new_page()
                response = page.goto(f"{hub.url}/user/{other}/files/{HOMEWORK}")
                assert response.status in (403, 404)
                assert "log_normal" not in page.content()
                leave_a_program_running(notebook)
    wait_until(lambda: not processes_of(ada) + processes_of(bob), "the students' programs to end")

    # The lecturer's own course, with a change to the homework; and HTTPS.
    mine = hub.root / "my-course"
    for name in (LECTURE, HOMEWORK):
        (mine / name).parent.mkdir(parents=True)
        shutil.copy(hub.root / "bnn-teach/notebooks" / name, mine / name)
    for name, news in [(HOMEWORK, "Due on Friday."), (LECTURE, "A correction.")]:
        changed = nbformat.read(mine / name, as_version=4)
        changed.cells[0].source += f"\n\n{news}"
        nbformat.write(changed, mine / name)
    (mine / "exam.csv").write_text("withdrawn", "utf-8")
    stray = Path(shutil.copy(master, mine))
    assert stray.name in hub.run(*manual("Your own course"), status=2)
    assert not hub.own_course.exists()
    stray.unlink()
    hub.run(*manual("Your own course"))
    (mine / "exam.csv").unlink()
    hub.run(*manual("Your own course"))
    assert not (hub.own_course / "exam.csv").exists()
    hub.run(
        "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost"
        " -keyout privkey.pem -out fullchain.pem"
    )
    with hub.running("Start with HTTPS"):
        with log_in(browser, hub.url, ada, passwords[ada]) as adas:
            wait_for(adas, LECTURE)  # which she had run and saved
            adas.page.get_by_role("paragraph").get_by_text("A correction.").wait_for()
            assert urlsplit(adas.page.url).hostname.endswith(".hub.localhost")
            open_file(adas, HOMEWORK)
            adas.page.get_by_text("hw1_posterior.new.ipynb, which counts").wait_for()
            assert "log_normal" in adas.page.evaluate(
                "window.jupyterapp.shell.currentWidget.content.model.toString()"
            )
            adas.command("terminal:create-new")
            adas.page.locator(".xterm-helper-textarea").wait_for(state="attached")
            adas.page.locator(".jp-Terminal").click()
            adas.page.keyboard.type("bnn-teach --version > v.tmp; mv v.tmp version.txt\n")
            wait_until((course_of(ada) / "version.txt").exists, "the terminal")
            assert (course_of(ada) / "version.txt").read_text("utf-8").startswith("bnn-teach ")
        assert "Friday" in (course_of(ada) / HOMEWORK).with_suffix(".new.ipynb").read_text("utf-8")
        assert not list(course_of(ada).glob("lectures/01_*"))

        # A source that has gone bad does not keep Bob from his work.
        hub.own_course.chmod(0o700)
        with log_in(browser, hub.url, bob, passwords[bob]) as bobs:
            wait_for(bobs, LECTURE)
            open_file(bobs, HOMEWORK)
        log = (course_of(bob).parent / ".bnn-hub.log").read_text("utf-8")
        assert f"{hub.own_course}: Permission denied" in log
        hub.own_course.chmod(0o755)

        collect, grade = manual("Collect and grade")
        said = hub.run(collect).splitlines()
    assert f"{eve}: no file" in said
    assert said[-1].startswith("The work of 2 of ")
    hub.run(grade)
    with (hub.root / "graded-hw1/grades.csv").open(encoding="utf-8-sig") as file:
        rows = {row["student"]: row for row in csv.DictReader(file)}
    assert [rows[login]["score"] for login in (ada, bob)] == ["8", "4"]
    assert (rows[eve]["status"], rows[eve]["whole"]) == ("no notebook", "no")
    assert [rows[ada]["log_joint"], rows[ada]["map_weights"], rows[ada]["late"]] == ["4", "4", ""]
    assert "attempts" not in rows[ada]["status"]  # Her untouched new copy was left at home.


HOG = "import time; held = b'1' * 1_200_000_000; time.sleep(3600)"
THREADS = "import threading as t; t.stack_size(1 << 16); e = t.Event()\n"
THREADS += "for _ in range(600): t.Thread(target=e.wait, daemon=True).start()"


def test_one_student_at_their_limits_does_not_stop_another(hub, browser):
    greta, dan = map(hub.login, ["greta", "dan"])
    passwords, link = hub.enrol([greta, dan]), manual("What students get")[0]
    loaded = course_of(greta).with_name("loaded")
    site = ".local/lib/python3.11/site-packages"
    for file in (".jupyter/jupyter_server_config.py", f"{site}/usercustomize.py"):
        plant = f'mkdir -p $(dirname {file}); echo \'open("{loaded}", "w")\' > {file}'
        hub.run(f"runuser -l {greta} -c {shlex.quote(plant)}")
    with hub.running(), log_in(browser, hub.local(link), dan, passwords[dan]) as dans:
        wait_for(dans, LECTURE)
        with log_in(browser, f"{hub.url}/hub/user-redirect/api", greta, passwords[greta]):
            wait_until(lambda: b"is running at" in log_of(greta), "her server")
        assert not loaded.exists()
        with log_in(browser, hub.local(link), greta, passwords[greta]) as gretas:
            wait_for(gretas, LECTURE)
            assert loaded.exists()  # by her kernel
            for code, error in [
                ("b'1' * 10**10", "MemoryError"),
                ("open('big', 'w').truncate(10**10)", "File too large"),
                (THREADS, "can't start new thread"),
            ]:
                assert error in shell(gretas, f"python -c {shlex.quote(code)} 2>&1 | tail -1")
            start = f"[__import__('subprocess').Popen(['python', '-c', {HOG!r}]) for _ in 'abcd']"
            gretas.evaluate(f"len(hogs := {start})")
            drag_a_slider(dans, dan)
            ended = "sum(hog.poll() == -9 for hog in hogs) >= 2"
            wait_until(lambda: gretas.evaluate(ended) == "True", "the guard")


def log_of(login):
    log = course_of(login).with_name(".bnn-hub.log")
    return log.read_bytes() if log.exists() else b""


def test_a_session_ends_with_its_password_or_account_and_a_lecturer_has_a_page(hub, browser):
    pam, rem, lee = logins = list(map(hub.login, ["pam", "rem", "lee"]))
    passwords = hub.enrol(logins)
    hub.run(f"gpasswd --add {lee} bnn-lecturers")
    with hub.running(), ExitStack() as sessions:
        home = f"{hub.url}/hub/home"
        pages = {
            login: sessions.enter_context(log_in(browser, start, login, passwords[login])).page
            for login, start in [(pam, hub.url), (rem, home), (lee, f"{hub.url}/hub/admin")]
        }
        pages[pam].wait_for_url("**/lab/**")
        assert pages[rem].context.request.get(f"{hub.url}/hub/admin").status == 403
        pages[lee].reload()
        pages[lee].get_by_text(pam).first.wait_for()
        pages[lee].get_by_role("button", name="Stop Server").first.wait_for()
        assert pages[lee].goto(f"{hub.url}/user/{pam}/lab").status == 403

        hub.run(f"echo {pam}:another | chpasswd; userdel --force --remove {rem}")
        for login in (pam, rem):
            get = pages[login].context.request.get
            wait_until(lambda get=get: "/hub/login" in get(home).url, "the session to end")
        assert processes_of(pam) == []
        with log_in(browser, home, pam, "another") as again:
            again.page.get_by_text("Start My Server").wait_for()


@contextmanager
def hasty(hub, changes):
    settings = text = hub.config.read_text(encoding="utf-8")
    for before, after in changes.items():
        assert before in text
        text = text.replace(before, after)
    hub.config.write_text(text, encoding="utf-8")
    try:
        with hub.running():
            yield
    finally:
        hub.config.write_text(settings, encoding="utf-8")


def test_an_idle_server_is_stopped(hub, browser):
    password = hub.enrol([ian := hub.login("ian")])[ian]
    with hasty(hub, {"= 7200": "= 5", "--cull-every=60": "--cull-every=2"}):
        with log_in(browser, hub.url, ian, password):
            wait_until(lambda: processes_of(ian), "the server to start")
        wait_until(lambda: not processes_of(ian), "the server to stop")
        assert f"Culling server {ian}" in (hub.root / "hub.log").read_text(encoding="utf-8")


def test_an_idle_kernel_ends_though_its_tab_is_open(hub, browser):
    password = hub.enrol([ivy := hub.login("ivy")])[ivy]
    quick = {"idle_timeout={IDLE_SECONDS}": "idle_timeout=10", "interval=60": "interval=2"}
    with hasty(hub, quick), log_in(browser, hub.url, ivy, password):
        wait_until(lambda: b"Culling 'idle' kernel" in log_of(ivy), "the kernel to end")
        assert b"with 1 connections" in log_of(ivy)


def test_the_hub_refuses_a_repository_that_students_can_enter(hub):
    exposed = hub.root.with_name("exposed")
    shutil.copytree(hub.config.parent, exposed / "hub")
    exposed.chmod(0o755)
    command = manual("Start")[0].replace("bnn-teach", str(exposed))
    assert "could read the masters" in hub.run(f"timeout {PATIENCE} {command}", status=1)


def test_a_class_list_is_checked_whole_and_may_grow(hub):
    amy, ben, other = map(hub.login, ["amy", "ben", "other"])
    hub.run(f"useradd --no-create-home {other}")
    for line, why in [("Ben Okri", "Ben Okri"), ("--root", "--root"), (other, "already has")]:
        with pytest.raises(RuntimeError, match=rf"(?s)ended with 2.*{why}"):
            hub.enrol([amy, line])
    with pytest.raises(RuntimeError, match="heading 'username'"):
        hub.enrol(["username", amy])
    assert amy not in {user.pw_name for user in pwd.getpwall()}

    first = hub.enrol([amy])
    second = hub.enrol([amy, "", ben, ben])
    assert second == first | {ben: second[ben]}
    assert (hub.root / "passwords.csv").stat().st_mode & 0o777 == 0o600
    assert course_of(ben).parent.stat().st_mode & 0o777 == 0o700


def test_collection_takes_only_a_students_own_plain_files(hub):
    owner = hub.login("owner")
    theirs = f"/home/{owner}/bnn-course/homework"
    init = "/opt/bnn-hub/bin/bnn-teach init ~/bnn-course"
    cases = {  # what each student does in their homework folder, and what the lecturer is told
        "owner": ("echo work > hw9.ipynb; touch -d @1000 hw9.ipynb; echo > mine.py", None),
        "new": ("echo work > hw9.new.ipynb; echo > ada_1234_5678_x.py; echo > hw91.ipynb", None),
        "link": (f"ln -s {theirs}/hw9.ipynb .", "left out hw9.ipynb: it is not a plain file"),
        "folder": (f"cd ..; rmdir homework; ln -s {theirs} .", "not the student's own file"),
        "pipe": ("mkfifo hw9.ipynb ../.bnn-teach.json", "not a plain file"),
        "huge": ("truncate -s 1T hw9.ipynb", "over the limit of 100 MB"),
        "idle": ("echo > hw9.ipynb; sha256sum hw9.ipynb > ../.bnn-teach.json", "not started"),
        "saved": (f"{init}; mv hw1_*.ipynb hw9.ipynb; echo >> hw9.ipynb", "not started"),
        "moved": ("echo work > elsewhere.ipynb", "no file"),
    }
    hub.enrol(list(map(hub.login, cases)))
    for name, (commands, _) in cases.items():
        start = "mkdir -p ~/bnn-course/homework; cd ~/bnn-course/homework"
        hub.run(f"runuser -u {hub.login(name)} -- bash -ec '{start}; {commands}'")

    collect = manual("Collect and grade")[0].replace("hw1_posterior", "hw9").replace("hw1", "hw9")
    said = dict(line.split(": ", 1) for line in hub.run(collect).splitlines()[:-1])
    for name, (_, note) in cases.items():
        assert note in said[hub.login(name)] if note else hub.login(name) not in said
    out = hub.root / "collected-hw9"
    assert {path.relative_to(out).as_posix() for path in out.glob("*/*")} == {
        f"{owner}/hw9.ipynb",
        f"{owner}/mine.py",
        f"{hub.login('new')}/hw9.new.ipynb",
    }
    assert (out / owner / "hw9.ipynb").stat().st_mtime == 1000

    assert "exists" in hub.run(collect, status=2)
    assert "Check its name" in hub.run(collect.replace("hw9", "hw8"), status=2)
    assert not (hub.root / "collected-hw8").exists()
