"""Using Inquest as its users get it: installed, packaged, or fetched into another project."""

import json
import re
import shutil
from pathlib import Path

from harness import PROGRAMS, RELEASE_INQUEST, ROOT, build, run

USER = PROGRAMS / "ship/user.c"


def make_package():
    run("cpack", "--config", RELEASE_INQUEST.with_name("CPackConfig.cmake"), "-B", "package")
    [package] = Path("package").absolute().glob("*.deb")
    return package


def assert_reports_its_crash(program, **options):
    report = run(program, status=-11, **options).stderr
    assert re.search(r"#0 +poke\(where=0x0\) +\S*user.c:6\n +#1 +main\(\)", report), report


def assert_guard_works(*inquest):
    run(*inquest, "run", "--guard", "--json", "-o", "report.json", "--", build("ship/overflow.c"),
        status=None)
    [process] = json.loads(Path("report.json").read_text())["processes"]
    assert process["crash"]["kind"] == "heap-overflow"


def cmake_project(text, *options):
    """Builds a project of that CMakeLists.txt and user.c, in the folder that it returns."""
    Path("user").mkdir()
    shutil.copy(USER, "user")
    Path("user/CMakeLists.txt").write_text(
        f"cmake_minimum_required(VERSION 3.18)\nproject(user C)\n{text}")
    run("cmake", "-S", "user", "-B", "built", "-G", "Ninja", *options)
    run("cmake", "--build", "built", "-j2")
    return Path("built").absolute()


def git_url():
    """A repository of the sources as they are now: this folder may have changes, or no .git."""
    for folder in ("cmake", "completions", "include", "man", "src"):
        shutil.copytree(ROOT / folder, f"origin/{folder}")
    for file in ("CMakeLists.txt", "LICENSE"):
        shutil.copy(ROOT / file, "origin")
    git = ["git", "-C", "origin", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for step in (["init", "-qb", "main"], ["add", "."], ["commit", "-qm", "The sources"]):
        run(*git, *step, env={"GIT_CONFIG_GLOBAL": "/dev/null"})
    return f"file://{Path('origin').absolute()}"


def fetching_project(*options):
    """Builds `user` with FetchContent, and checks that nothing of ours has leaked into it."""
    built = cmake_project(f"""
        get_cmake_property(before CACHE_VARIABLES)
        include(FetchContent)
        FetchContent_Declare(inquest GIT_REPOSITORY {git_url()} GIT_TAG main)
        FetchContent_MakeAvailable(inquest)
        get_cmake_property(after CACHE_VARIABLES)
        list(REMOVE_ITEM after ${{before}})
        file(WRITE ${{CMAKE_BINARY_DIR}}/added "${{after}}")
        add_executable(user user.c)
        target_compile_options(user PRIVATE -g)
        target_link_libraries(user inquest::inquest)
        """, "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON", *options)
    assert [name for name in (built / "added").read_text().split(";") if not re.match(
        "inquest_|INQUEST_|FETCHCONTENT_|GIT_|CMAKE_PROJECT_VERSION", name)] == []
    assert not re.search("JANSSON|ZYDIS|LZ4|SCDOC", (built / "CMakeCache.txt").read_text())
    commands = {entry["file"]: entry["command"]
                for entry in json.loads((built / "compile_commands.json").read_text())}
    assert not re.search(r" -(W|D(?!NDEBUG)|f(?!lto|no-fat)|std)",
                         commands[str(Path("user/user.c").absolute())])
    assert not any("/src/tool/" in file or "-Werror" in line for file, line in commands.items())
    run("cmake", "--install", built, "--prefix", "nothing")
    assert not Path("nothing").exists()
    return built


# What their compilers and package builds add by themselves, less Fedora's own spec files.
DISTRIBUTION_FLAGS = {
    "ubuntu": "-O2 -D_FORTIFY_SOURCE=3 -fstack-protector-strong -fstack-clash-protection "
              "-fcf-protection -Wformat -Werror=format-security -fno-omit-frame-pointer "
              "-flto=auto -ffat-lto-objects",
    "fedora": "-O2 -flto=auto -ffat-lto-objects -fexceptions -pipe -Wall -Werror=format-security "
              "-Wp,-U_FORTIFY_SOURCE,-D_FORTIFY_SOURCE=3 -Wp,-D_GLIBCXX_ASSERTIONS "
              "-fstack-protector-strong -fasynchronous-unwind-tables -fstack-clash-protection "
              "-fcf-protection -mtls-dialect=gnu2 -fno-omit-frame-pointer",
}
