"""check is sure only where it can be, and stays sure of ordinary programs."""

import os
import re
import shutil
import signal
from pathlib import Path

import pytest

from checking import (IS_ROLLING, cc, check, emulate, held_to_truth, held_to_truth_here, ids,
                      message_ids, only_problem)
from harness import INQUEST, inquest, run
from live import NOBODY

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="switches between users")

# Instructions that Zydis does not know

LATER = {
    "APX, a new register": "0xd5,0x18,0x89,0xc0",
    "APX, a third operand": "0x62,0xf4,0xfc,0x18,0x29,0xf7",
    "AVX10.2": "0x62,0xf3,0x7d,0x08,0x52,0xc0,0x00",
    "AVX-VNNI-INT8": "0xc4,0xe2,0x7b,0x50,0xc0",
    "MOVRS": "0x48,0x0f,0x38,0x8b,0x04,0x24",
}


@pytest.mark.parametrize("name, flags", [(name, "") for name in LATER] + [
    ("APX, a third operand", flags) for flags in (
        "-static", "-g -DASKS", "-s -fno-asynchronous-unwind-tables", "-c", "-shared -fPIC")])
def test_an_unknown_instruction_makes_it_unsure(name, flags):
    cc("app", "-O2", f'-DBYTES="{LATER[name]}"', *flags.split(), "future.c")
    file = check("--cpu", "x86-64-v3", "app")
    assert only_problem(file, "unknown-instructions")["verdict"] == "unsure"
    assert file["needs"]["level"] == "x86-64"
    # Later versions of qemu take the prefix for a new register as an old instruction.
    if name == "APX, a third operand" and not re.search("-c|-shared", flags):
        assert emulate("app", "x86-64-v3").returncode == -signal.SIGILL


@pytest.mark.parametrize("name, verdict", [
    ("znver6", "runs"), ("novalake", "runs"), ("c86-4g-m7", "runs"), ("wildcatlake", "fails"),
    ("c86-4g-m4", "fails"), ("lujiazui", "fails"), ("yongfeng", "fails"), ("shijidadao", "fails")])
def test_the_processors_of_gcc_16(name, verdict):
    assert check("--cpu", name, cc("sum.o", "-c", "-O3", "-march=x86-64-v4",
                                   "sum.c"))["verdict"] == verdict


# Wide code behind a test for something narrower

@pytest.mark.parametrize("compiler, flags", [
    ("gcc", '-O2 -DTEST="avx2"'), ("gcc", '-O0 -DTEST="avx2" -g'), ("gcc", "-O2"), ("gcc", "-O0"),
    ("gcc", '-O2 -DTEST="avx2" -s -no-pie'), ("gcc", '-O2 -DTEST="avx2" -static'),
    ("gcc", '-O2 -DTEST="avx2" -DIFUNC'), ("gcc", '-O2 -DTEST="avx2" -DALSO_RIGHT'),
    ("gcc", '-O2 -DTEST="avx2" -DTABLE'), ("gcc", "-O2 -DTABLE -s -no-pie"),
    ("clang-19", '-O2 -w -DTEST="avx2"'), ("clang-19", "-O2 -w")])
def test_avx512_behind_a_test_for_avx2(compiler, flags):
    cc("app", *flags.split(), "misguided.c", compiler=compiler)
    problem = only_problem(held_to_truth("app", "x86-64-v3", "unsure"), "instructions")
    assert "AVX-512F" in problem["extensions"] and "chosen-by-lesser-test" in message_ids(problem)
    held_to_truth("app", "x86-64-v2", "runs")  # where the test fails

    right = flags.replace('"avx2"', '"avx512f"').split()
    cc("right", *right, "-DBIT=bit_AVX512F", "misguided.c", compiler=compiler)
    held_to_truth("right", "x86-64-v3", "runs")


@pytest.mark.parametrize("asked, verdict", [
    ("av_get_cpu_flags", "runs"), ("orc_target_get_default_flags", "runs"), ("volume", "fails")])
def test_another_library_may_be_asked_about_the_processor(asked, verdict):
    Path("other.c").write_text(f"int {asked}(void) {{ return 0; }}")
    Path("mix.c").write_text(f"""int {asked}(void), (*mix)(int, int);
        __attribute__((target("avx2"))) static int wide(int a, int b)
        {{ __asm__ volatile("vpaddd %ymm0, %ymm1, %ymm2"); return a + b; }}
        int main(void) {{ if ({asked}()) mix = wide; return mix ? mix(1, 2) : 0; }}""")
    run("gcc", "-shared", "-fPIC", "other.c", "-o", "libother.so")
    run("gcc", "-O1", "-s", "mix.c", "-L.", "-lother", "-Wl,-rpath,$ORIGIN", "-o", "mix")
    assert check("--cpu", "x86-64", "mix")["verdict"] == verdict


@pytest.mark.parametrize("compiler, test", [("clang-19", "x86-64-v4"), ("gcc", "avx512vnni")])
def test_a_question_that_is_not_understood_is_taken_to_be_right(compiler, test):
    cc("app", "-O2", "-w", f'-DTEST="{test}"', "misguided.c", compiler=compiler)
    held_to_truth("app", "x86-64-v3", "runs")


def test_avx2_behind_a_test_for_avx():
    cc("app", "-O2", '-DTEST="avx"', '-DTARGET="avx2"', "misguided.c")
    assert [check("--cpu", name, "app")["verdict"] for name in
            ("nehalem", "sandybridge", "haswell")] == ["runs", "unsure", "runs"]


# This machine's libraries in the place of a server's

def verdict_on(profile, program):
    Path("server.profile").write_text(profile)
    return check("--on", "server.profile", program)


def test_a_library_here_vouches_only_for_one_that_is_no_older():
    Path("gc.c").write_text("void GC_init(void); int main() { GC_init(); }")
    cc("app", "gc.c", "-lgc")
    ours = inquest("profile").stdout
    entry = re.search(r"libgc\.so\.1=\S+", ours)[0]
    assert verdict_on(ours, "app")["verdict"] == "runs"
    assert verdict_on(ours.replace(entry, "libgc.so.1=1.99.0"), "app")["verdict"] == "runs"
    for older in ("libgc.so.1=1.0.9", "libgc.so.1"):
        problem = only_problem(verdict_on(ours.replace(entry, older), "app"), "unverified-symbols")
        assert (problem["verdict"], problem["symbols"], problem["culprit"]) == (
            "unsure", ["GC_init"], "libgc.so.1")


def test_a_library_without_a_release_is_trusted_only_on_the_same_distribution():
    ours = inquest("profile").stdout
    assert verdict_on(ours, "/bin/ls")["verdict"] == ("unsure" if IS_ROLLING else "runs")
    other = verdict_on(re.sub(r"image:.*", "image: ubuntu 22.04", ours), "/bin/ls")
    assert "LIBSELINUX" in only_problem(other, "symbol-version")["detail"]
    assert other["verdict"] == "unsure"


def test_a_late_function_of_musl():
    Path("late.c").write_text("int gettid(void); int main() { return !gettid(); }")
    alpine = ("inquest-profile: 1 arch: x86_64 level: x86-64-v3 image: alpine 3.12 "
              "interpreters: /lib/ld-musl-x86_64.so.1 libraries: libz.so.1 end:")
    assert verdict_on(alpine, cc("app", "hello.c", compiler="musl-gcc"))["verdict"] == "runs"
    late = verdict_on(alpine, cc("late", "late.c", compiler="musl-gcc"))
    assert only_problem(late, "unverified-symbols")["symbols"] == ["gettid"]


# Programs that gain privileges

@needs_root
@pytest.mark.parametrize("compiler", ["gcc", "musl-gcc"])
@pytest.mark.parametrize("way", ["origin", "variable", "absolute"])
def test_the_search_of_a_set_id_program(compiler, way):
    cc("lib/libtwice.so", "-shared", "-fPIC", "twice.c", compiler=compiler)
    lib = Path("lib").absolute()
    rpath = {"origin": "$ORIGIN/lib", "variable": "/nowhere", "absolute": lib}[way]
    env = {"LD_LIBRARY_PATH": str(lib)} if way == "variable" else {}
    cc("app", "uses.c", "-Llib", "-ltwice", f"-Wl,-rpath,{rpath}", compiler=compiler)
    held_to_truth_here("app", "runs", env=env)

    os.chmod("app", 0o4755)  # which changes nothing for its owner
    assert check("app", env=env)["verdict"] == ("runs" if way == "absolute" else "unsure")
    os.chown("app", 0, NOBODY)
    os.chmod("app", 0o2755)
    file = held_to_truth_here("app", "runs" if way == "absolute" else "fails", env=env)
    assert way == "absolute" or "secure-library-search" in message_ids(
        only_problem(file, "missing-library"))


def test_origin_may_lead_a_set_id_program_into_the_systems_folders():
    for name in ("lib64/ld-linux-x86-64.so.2", "lib/x86_64-linux-gnu/libc.so.6"):
        Path("root", name).parent.mkdir(parents=True)
        shutil.copy(f"/{name}", f"root/{name}")
    for top, verdict in (("usr", "runs"), ("opt", "unsure")):
        cc(f"root/{top}/lib/app/libtwice.so", "-shared", "-fPIC", "twice.c")
        app = cc(f"root/{top}/bin/app", "uses.c", f"-Lroot/{top}/lib/app", "-ltwice",
                 "-Wl,-rpath,$ORIGIN/../lib/app")
        os.chmod(app, 0o4755)
        assert check("--root", "root", app)["verdict"] == verdict


# Later versions of glibc

def test_a_plugin_that_needs_an_executable_stack():
    cc("libtwice.so", "-shared", "-fPIC", "twice.c", "-Wl,-z,execstack")
    cc("plugin.so", "-shared", "-fPIC", "uses.c", "-L.", "-ltwice", "-Wl,-rpath,$ORIGIN")
    cc("app", "uses.c", "-L.", "-ltwice", "-Wl,-rpath,$ORIGIN")
    for library in ("libtwice.so", "plugin.so"):
        problem = only_problem(check("--glibc", "2.41", library), "executable-stack")
        assert problem["verdict"] == "unsure" and problem["file"].endswith("libtwice.so")
        assert ids(check("--glibc", "2.40", library)) == []
    assert ids(check("--glibc", "2.41", "app")) == []


def needing(version):
    Path("map").write_text(f"{version} {{ twice; }};")
    cc("stub/libc.so.6", "-shared", "-fPIC", "-nostdlib", "twice.c",
       "-Wl,-soname,libc.so.6,--version-script=map")
    Path("user.c").write_text("int twice(int); int four(void) { return twice(2); }")
    return cc("user.so", "-shared", "-fPIC", "-nostdlib", "user.c", "stub/libc.so.6")


def test_a_mark_that_only_some_builds_of_a_glibc_have():
    library = needing("GLIBC_ABI_GNU2_TLS")
    assert [check("--glibc", f"2.{minor}", library)["verdict"] for minor in range(39, 44)] == [
        "fails", "unsure", "unsure", "unsure", "runs"]
    profile = re.sub(r"glibc: .*", "glibc: 2.42", inquest("profile").stdout)
    profile = profile.replace("GLIBC_ABI_GNU2_TLS", "GLIBC_ABI_DT_RELR")
    assert verdict_on(profile, library)["verdict"] == "fails"
    assert verdict_on(profile.replace("GLIBC_ABI_DT_RELR", "GLIBC_ABI_GNU2_TLS"),
                      library)["verdict"] == "runs"
    assert check("--glibc", "2.50", needing("GLIBC_ABI_OF_TOMORROW"))["verdict"] == "unsure"


def test_an_emulator_in_binfmt_misc_may_run_it():
    cc("arm", "-static", "hello.c", compiler="aarch64-linux-gnu-gcc")
    script = """mount -t tmpfs none /proc/sys/fs; mkdir /proc/sys/fs/binfmt_misc
        echo enabled >/proc/sys/fs/binfmt_misc/status; cat >/proc/sys/fs/binfmt_misc/qemu; "$@" """
    for machine, status in (("b700", 3), ("f300", 1)):
        entry = ("enabled\ninterpreter /usr/bin/qemu\nflags: F\noffset 0\n"
                 f"magic 7f454c460201010000000000000000000200{machine}\n"
                 "mask ffffffffffffff00fffffffffffffffffeffffff\n")
        result = run("unshare", "-rm", "sh", "-ec", script, "sh", INQUEST, "check", "arm",
                     input=entry, status=status)
        assert ("/usr/bin/qemu" in result.stdout) == (status == 3)


def test_ordinary_programs_stay_sure():
    """Among them are some with data in their code, their own CPUID, or set-user-ID."""
    libraries = Path("/usr/lib/x86_64-linux-gnu")
    files = [*(libraries / name for name in ("libcrypto.so.3", "libzstd.so.1")),
             "/usr/bin/passwd", "/usr/bin/mount", "/usr/bin/perl", "/usr/bin/git"]
    for processor in ("x86-64", "haswell"):
        inquest("check", "--cpu", processor, *files)
