"""Profiles: written natively or by the script, pasted in any way, and used as a target."""

import re
import textwrap
from pathlib import Path

import pytest

from checking import IS_ROLLING, cc, check, ids, only_problem, said
from harness import RELEASE_INQUEST, inquest, run

V2_FLAGS = "fpu sse sse2 lm pni ssse3 cx16 sse4_1 sse4_2 popcnt lahf_lm aes"


def facts(profile):
    found = {}
    for key, words in re.findall(r"^(\S+):(.*(?:\n .*)*)", profile, re.MULTILINE):
        words = words.split()
        found[words[0] if key == "versions" else key] = sorted(words)
    return found


def profile_with(**changes):
    text = inquest("profile").stdout
    for key, value in changes.items():
        key = key.replace("_", "-")
        text = re.sub(rf"^{key}:.*(\n .*)*", f"{key}: {value}", text, flags=re.MULTILINE)
    Path("server.profile").write_text(text)
    return text


@pytest.mark.parametrize("shell", ["dash", "bash"])
def test_the_script_writes_the_same(shell):
    native = facts(inquest("profile").stdout)
    assert all(native[key] for key in ("kernel", "arch", "page-size", "flags", "level", "glibc",
                                       "interpreters", "libraries", "libc.so.6"))
    script = inquest("profile", "--script").stdout
    result = run(shell, input=script)
    assert (facts(result.stdout), result.stderr) == (native, "")
    if shell == "dash":
        bare = run("/bin/dash", input=script, env={"PATH": "/nowhere"})
        assert facts(bare.stdout) == {key: native[key] for key in native if ".so" not in key}
        assert bare.stderr == ""


def test_the_level_is_that_of_an_emulated_processor():
    cc("app", "-O3", "-march=x86-64-v3", "sum.c")
    emulated = ["qemu-x86_64", "-cpu", "Nehalem", RELEASE_INQUEST]
    run(*emulated, "profile", "-o", "old.profile")
    only_problem(check("--on", "old.profile", "app"), "instructions")
    run(*emulated, "check", "app", status=1)


def test_a_profile_survives_being_pasted():
    cc("app", "hello.c", "-Wl,-z,x86-64-v3")
    text = profile_with(level="x86-64-v2", flags=V2_FLAGS, glibc="2.33")
    text = re.sub(r" GLIBC_2\.3[4-9]", "", text)
    script = inquest("profile", "--script").stdout
    for pasted in [
            text.encode(), text.replace("\n", "\r\n").encode("utf-16"), text.encode("utf-8-sig"),
            textwrap.indent(text, "> ").encode(), text.replace(" ", "\xa0").encode(),
            textwrap.fill(text, 50, break_long_words=False, break_on_hyphens=False).encode(),
            f"Here it is:\n```\n$ sh profile.sh\n{text}```\nkernel: oops\n".encode(),
            (script + text).encode()]:
        Path("server.profile").write_bytes(pasted)
        assert ids(check("--on", "server.profile", "app")) == ["isa-level", "symbol-version"]
    assert check("--on", "-", "app", input=text)["verdict"] == "fails"


@pytest.mark.parametrize("text", [
    f"processor\t: 0\nvendor_id\t: GenuineIntel\nflags\t\t: {V2_FLAGS}\nbugs\t\t: mds\n",
    f"Architektur:  x86_64\n    Markierungen:  {V2_FLAGS[:20]}\n          {V2_FLAGS[20:]}\n"])
def test_cpuinfo_and_lscpu_describe_a_processor(text):
    Path("server").write_text(text)
    for level, verdict in ((2, "runs"), (3, "fails")):
        cc("app", "hello.c", f"-Wl,-z,x86-64-v{level}")
        assert check("--on", "server", "app")["verdict"] == verdict


def test_this_machine_runs_its_own_programs_by_any_description():
    profile_with()
    Path("lscpu").write_text(run("lscpu").stdout)
    for description in ("server.profile", "lscpu", "/proc/cpuinfo"):
        inquest("check", "--on", description, "/bin/bash", "/usr/bin/apt")
        inquest("check", "--on", description, "/bin/ls",
                status=3 if IS_ROLLING and description == "server.profile" else 0)


def test_what_is_no_profile_is_refused():
    text = profile_with()
    for content, words in [("hello", "not a profile"), (text[:60], "cut short"),
                           (text.replace("profile: 1", "profile: 2"), "version 2"),
                           ("Architecture: x86_64", "lacks the processor's flags"),
                           (inquest("profile", "--script").stdout, "run it there")]:
        Path("bad").write_text(content)
        assert words in inquest("check", "--on", "bad", "/bin/sh", status=2).stderr


def test_libraries_come_from_the_profile_or_travel_along():
    cc("lib/libtwice.so", "-shared", "-fPIC", "twice.c")
    cc("beside", "uses.c", "-Llib", "-ltwice", "-Wl,-rpath,$ORIGIN/lib")
    cc("absolute", "uses.c", "-Llib", "-ltwice", f"-Wl,-rpath,{Path.cwd()}/lib")
    cc("plain", "uses.c", "-Llib", "-ltwice")

    def verdicts():
        return [check("--on", "server.profile", program)["verdict"]
                for program in ("beside", "absolute", "plain")]

    text = profile_with()
    assert verdicts() == ["runs", "unsure", "fails"]
    Path("server.profile").write_text(text.replace("libraries:", "libraries: libtwice.so"))
    assert verdicts() == ["runs", "unsure", "unsure"]  # no copy here tells what that one defines
    only_problem(check("--on", "server.profile", "plain"), "unverified-symbols")
    Path("server.profile").write_text(text[:text.index("versions:")])
    assert verdicts() == ["runs", "unsure", "unsure"]


def test_kernel_page_size_and_architecture():
    cc("app", "hello.c")
    profile_with(kernel="2.6.32-754.el6.x86_64")
    problem = only_problem(check("--on", "server.profile", "app"), "kernel-too-old")
    assert problem["summary"] == "it needs Linux 3.2, and the server has 2.6.32-754.el6.x86_64"
    assert said(problem, "needs-later-kernel")["build"] == "-754.el6.x86_64"  # which is private
    profile_with(arch="aarch64", level="", page_size=65536)
    only_problem(check("--on", "server.profile", "app"), "wrong-architecture")
    for size, problems in ((4096, ["page-size"]), (65536, [])):
        cc("arm", "-static", "hello.c", f"-Wl,-z,max-page-size={size}",
           f"-Wl,-Ttext-segment={0x400000 + size:x}", compiler="aarch64-linux-gnu-gcc")
        assert ids(check("--no-scan", "--on", "server.profile", "arm")) == problems


def test_a_clipped_line_of_flags_is_not_taken_for_an_old_processor():
    flags = "Flags: fpu cx8 cmov mmx fxsr sse sse2 syscall nx lm constant_tsc rep_good nopl pni"
    Path("lscpu").write_text(flags + " pclm>\n")
    assert "cut short" in inquest("check", "--on", "lscpu", "/bin/sh", status=2).stderr
    Path("lscpu").write_text(flags + " cx16 hypervisor\n")
    assert check("--on", "lscpu", cc("app", "hello.c"))["verdict"] == "runs"
