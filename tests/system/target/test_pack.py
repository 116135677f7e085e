"""inquest pack, and inquest core on its bundles: here, on a bare machine, and when they lie."""

import io
import json
import os
import random
import re
import resource
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest

import harness
from gaps import gaps
from harness import build, core_report, dump_core, frame_of, functions, inquest, run
from mono_cases import build_app, mono_core

STACK = ["poke", "store", "dispatch", "main"]
FOLDER = "inquest-bundle/"
WHOLE = ("--json", "--full", "--all-threads")


@pytest.fixture(scope="module")
def bare(tmp_path_factory):
    """Runs `inquest core` in a root that holds nothing but the command and its libraries."""
    root = tmp_path_factory.mktemp("bare")
    on_demand = re.findall(r"x86-64\) => (\S*/lib(?:archive|capstone).so.\d+)$",
                           run("ldconfig", "-p").stdout, re.M)
    needed = re.findall(r"(/\S+) \(", run("ldd", harness.RELEASE_INQUEST, *on_demand).stdout)
    for library in {*on_demand, *needed}:
        shutil.copy(library, root)  # not at its own path, where a core would look for it
    shutil.copy(harness.RELEASE_INQUEST, root)
    [loader] = {Path(path).name for path in needed if "/ld-" in path}

    def report(bundle, *options):
        with open(bundle, "rb") as stream:
            return run("unshare", "-r", "chroot", root, f"/{loader}", "--library-path", "/",
                       "/inquest", "core", *options, "-", stdin=stream).stdout
    return report


@pytest.fixture
def core():
    shutil.copy(harness.PROGRAMS / "cases/chain.c", ".")
    return dump_core(build(Path("chain.c").absolute(), "-O2"))


def packed(core, *options, **more):
    inquest("pack", core, "-o", "bundle", *options, **more)
    return Path("bundle")


def assert_travels(bare, core, *options):
    """Returns the process in the report, which is the same from the bundle on a bare machine."""
    bundle = packed(core, *options)
    here = json.loads(inquest("core", *WHOLE, *options, core).stdout)
    there = json.loads(bare(bundle, *WHOLE))
    if options and "next_step" in here:  # it repeats the options, which a bundle does not need
        here["next_step"]["command"] = here["next_step"]["command"].replace(
            f" {' '.join(map(str, options))} -- ", " -- ")
    assert there == here
    return here["processes"][0]


def entries(bundle):
    with tarfile.open(fileobj=io.BytesIO(run("zstd", "-dc", bundle, text=False).stdout)) as tar:
        return {entry.name: tar.extractfile(entry).read() for entry in tar}


def rebuilt(contents, *extra):
    with tarfile.open("rebuilt", "w", format=tarfile.GNU_FORMAT) as tar:
        for name, data in contents.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            tar.addfile(entry, io.BytesIO(data))
        for entry in extra:
            tar.fileobj.write(entry.tobuf(tar.format))  # with none of the data that it claims
    return "rebuilt"


def entry(name, **fields):
    info = tarfile.TarInfo(name)
    for field, value in fields.items():
        setattr(info, field, value)
    return info


def refusal(*arguments, **options):
    result = inquest(*arguments, status=2, **options)
    [line] = result.stderr.splitlines()
    return line


def test_a_bundle_is_a_private_tar_zst_with_a_warning(core):
    result = inquest("pack", umask=0)
    assert "secrets" in result.stderr and result.stdout == ""
    bundle = Path(f"{core.name}.tar.zst")
    assert bundle.stat().st_mode & 0o777 == 0o600
    run("tar", "--zstd", "-xf", bundle)
    assert Path(FOLDER, "core").read_bytes() == core.read_bytes()
    manifest = json.loads(Path(FOLDER, "manifest.json").read_text())
    assert (manifest["format"], manifest["version"]) == ("inquest-bundle", 1)
    gdb = run("gdb", "-nx", "-batch", "-iex", f"set sysroot {FOLDER}files", "-ex", "bt",
              f"{FOLDER}files{Path.cwd()}/chain", f"{FOLDER}core")
    assert "dispatch" in gdb.stdout
    run("tar", "-czf", "again.tgz", f"./{FOLDER}")  # in another order, and with folders
    assert functions(core_report("again.tgz"))[:4] == STACK
    assert "dispatch(n=41)" in inquest("show", bundle).stdout
    assert "is a bundle already" in refusal("pack", bundle, "-o", "twice")


def test_the_report_is_the_same_on_a_bare_machine(bare, core):
    process = assert_travels(bare, core)
    assert functions(process)[:4] == STACK and process["crash"]["source"]
    assert json.loads(bare("bundle", "--json"))["processes"] == [core_report(core)]
    assert "no names from chain" in bare(core)  # so the machine is bare indeed


@pytest.mark.parametrize("recipe", [
    "$CC -gsplit-dwarf -c chain.c && $CC chain.o -o chain",
    "$CC -gsplit-dwarf -gdwarf-4 -c chain.c && $CC chain.o -o chain && dwp -e chain && rm *.dwo",
    "$CC chain.c -Wl,--build-id=none -o chain && objcopy --only-keep-debug chain chain.dbg"
    " && objcopy -S --add-gnu-debuglink=chain.dbg chain",
    '$CC chain.c -o chain && cp chain twin && dwz -m "$PWD/common" chain twin',
    "$CC chain.c -o more/chain && strip more/chain -o chain",
], ids=["dwo", "dwp", "debuglink", "dwz", "debug-dir"])
def test_debug_info_travels_from_wherever_it_was(bare, recipe):
    folder = Path(os.fsdecode(b"odd \xff%41 \xc3\xa9" + b"x" * 150))
    (folder / "more").mkdir(parents=True)
    os.chdir(folder)
    shutil.copy(harness.PROGRAMS / "cases/chain.c", ".")
    run("sh", "-c", recipe, env={"CC": "gcc -g -O2"})
    process = assert_travels(bare, dump_core("./chain"), "--debug-dir", "more")
    assert functions(process)[:4] == STACK and frame_of(process, "dispatch")["line"] == 17
    assert not process["advice"]


def test_a_mono_core_travels(bare):
    build_app()
    process = assert_travels(bare, mono_core("mono", "App.exe", "segv"))
    files = {Path(frame.get("file", "")).name for frame in process["threads"][0]["frames"]}
    assert {"App.cs", "Lib.cs"} <= files
    assert "Contoso.Util.Native:Die" in functions(process)
    assert any("apt install mono-runtime-dbg" in item["remedy"] for item in process["advice"])


def test_a_perf_map_travels_and_other_mapped_files_do_not(bare):
    Path("database").write_bytes(b"a customer's secret " * 1000)
    core = dump_core(build("pack/generated.c", "-O1"), "database")
    process = assert_travels(bare, core)
    assert functions(process)[0] == "generated_function"
    assert not any(b"customer's secret" in data for data in entries("bundle").values())


def test_a_core_from_qemu_travels(bare):
    build("cases/chain.c", "-O2", compiler="aarch64-linux-gnu-gcc")
    root = "/usr/aarch64-linux-gnu"
    run("qemu-aarch64", "-L", root, "./chain", status=None, cores=True, env={"PWD": "/gone"})
    for own in Path().glob("core*"):
        own.unlink()
    [core] = Path().glob("qemu_*.core")
    assert functions(assert_travels(bare, core, "--sysroot", root))[:4] == STACK


def test_only_the_quoted_lines_of_a_source_are_packed(core):
    source = entries(packed(core))[f"{FOLDER}files{Path.cwd()}/chain.c"].decode()
    quoted = {line["line"]: line["text"] for excerpt in harness.core_report(core)["excerpts"]
              for line in excerpt["lines"] if line["text"]}
    assert {number: text for number, text in enumerate(source.splitlines(), 1) if text} == quoted
    assert "*(volatile int *)p = v;" in source and not source.splitlines()[0]


def test_a_source_behind_a_link_and_in_utf_16_travels(bare):
    Path("real").mkdir()
    Path("link").symlink_to("real")
    text = (harness.PROGRAMS / "cases/chain.c").read_text().replace("= v;", "= v;\t//" + "é" * 99)
    Path("real/chain.c").write_text(text)
    program = build(Path("link/chain.c").absolute())
    Path("real/chain.c").write_text(text, encoding="utf-16", newline="\r\n")
    assert "é…" in str(assert_travels(bare, dump_core(program))["crash"]["source"])


def test_this_machines_files_are_not_mixed_in(core):
    Path("chain.c").rename("moved.c")
    expected = inquest("core", *WHOLE, core).stdout
    bundle = packed(core)
    Path("chain.c").write_text("another source\n" * 100)
    build(Path("moved.c").absolute(), "-O0", output="chain")
    assert inquest("core", *WHOLE, bundle).stdout == expected


def test_whoever_has_the_debug_info_can_add_it(core):
    Path("kept").mkdir()
    shutil.copy("chain", "kept")
    run("strip", "chain")
    assert "no debug info for chain" in inquest("pack", core, "-o", "bundle").stderr
    shutil.copy("kept/chain", "chain")
    assert "dispatch" not in functions(core_report("bundle"))
    for option in (("--debug-dir", "kept"), ("--exe", "chain"), ("kept/chain",)):
        assert functions(core_report("bundle", *option))[:4] == STACK


def test_compressed_piped_and_cut_cores_are_packed(bare, core):
    squeezed = run("xz", "-0c", core, text=False).stdout
    bundle = inquest("pack", "-o", "-", input=squeezed, text=False).stdout
    report = json.loads(inquest("core", "--json", input=bundle, text=False).stdout)
    assert functions(report["processes"][0])[:4] == STACK
    Path("cut.gz").write_bytes(run("gzip", "-c", core, text=False).stdout[:-200])
    assert gaps(assert_travels(bare, "cut.gz"))["core-truncated"]["cause"]["id"] == (
        "packed-data-truncated")


@pytest.mark.parametrize("ending", [b"", b"end"])
def test_a_sparse_core_stays_sparse(core, ending):
    size = 64 << 30
    with open(core, "r+b") as file:
        file.truncate(size)
        file.seek(size - len(ending))
        file.write(ending)
    assert len(run("zstd", "-dc", packed(core), text=False).stdout) < 32 << 20
    assert functions(core_report("bundle"))[:4] == STACK
    run("tar", "--zstd", "-xf", "bundle", FOLDER + "core")
    with open(FOLDER + "core", "rb") as copy, open(core, "rb") as original:
        for offset in (0, size - 100):
            assert os.pread(copy.fileno(), 1 << 20, offset) == os.pread(
                original.fileno(), 1 << 20, offset)


def test_a_failure_leaves_the_old_bundle_and_nothing_else(core):
    Path("bundle").write_text("old")
    before = set(Path().iterdir())
    assert "is not a core" in refusal("pack", "chain.c", "-o", "bundle")
    assert "would overwrite" in refusal("pack", core, "-o", core)
    assert "cannot write /dev/full: no space" in refusal("pack", core, "-o", "/dev/full")
    assert "cannot write no/where" in refusal("pack", core, "-o", "no/where")
    limited = subprocess.run(
        [harness.INQUEST, "pack", core, "-o", "bundle"], capture_output=True, text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000)))
    assert limited.returncode == 2 and "too large" in limited.stderr
    with subprocess.Popen([harness.INQUEST, "pack", "-", "-o", "bundle"],
                          stdin=subprocess.PIPE) as killed:
        killed.stdin.write(core.read_bytes()[:200000])  # more than a pipe holds, so it has begun
        killed.stdin.flush()
        killed.kill()
    assert set(Path().iterdir()) == before and Path("bundle").read_text() == "old"
    assert functions(core_report(packed(core)))[:4] == STACK


def small_bundle(core):
    return {name: data for name, data in entries(packed(core)).items() if "/usr/" not in name}


def test_no_entry_gets_out(core):
    contents = small_bundle(core)
    Path("tmp").mkdir()
    outside = str(Path("escaped").absolute())
    for hostile, why in [
        (entry("../escaped"), "lies outside"),
        (entry(FOLDER + "../../escaped"), "lies outside"),
        (entry(outside), "lies outside"),
        (entry(FOLDER + "a", type=tarfile.SYMTYPE, linkname=outside), "a link or a device"),
        (entry(FOLDER + "a", type=tarfile.LNKTYPE, linkname=outside), "a link or a device"),
        (entry(FOLDER + "a", type=tarfile.CHRTYPE), "a link or a device"),
        (entry(FOLDER + "a", type=tarfile.FIFOTYPE), "a link or a device"),
        (entry(FOLDER + "a", size=1 << 40), "is over 32,768 MiB"),
        (entry(FOLDER + "manifest.json", size=1 << 30), "is over 8 MiB"),
        (entry(FOLDER + "core"), "twice"),
    ]:
        assert why in refusal("core", rebuilt(contents, hostile), env={"TMPDIR": "tmp"})
    inquest("core", rebuilt(contents), env={"TMPDIR": "tmp"})
    assert not os.path.lexists(outside) and not os.listdir("tmp")
    many = [entry(f"{FOLDER}{i}") for i in range(8193)]
    assert re.search("over 8,192 files|open files", refusal("core", rebuilt(contents, *many)))


def test_a_manifest_cannot_reach_this_machines_files(core):
    contents = small_bundle(core)
    manifest = json.loads(contents[FOLDER + "manifest.json"])
    for lookup in manifest["lookups"]:
        lookup["entry"] = lookup["path"]
    manifest["options"] = {"exe": "chain", "sysroot": "/", "debug_dirs": ["."]}
    contents[FOLDER + "manifest.json"] = json.dumps(manifest).encode()
    process = core_report(rebuilt(contents))
    assert "dispatch" not in functions(process) and "source" not in process["crash"]


def test_a_damaged_bundle_is_refused_or_marked(core):
    whole = packed(core).read_bytes()
    contents = small_bundle(core)
    name = FOLDER + "manifest.json"
    for manifest, why in [(b'{"format": "inquest-bundle", "version": 2}', "use a newer one"),
                          (b"[]", "not that of a bundle"), (b"", "manifest is damaged")]:
        assert why in refusal("core", rebuilt(contents | {name: manifest}))
    assert "has no core" in refusal("core", rebuilt({name: contents[name]}))
    Path("cut").write_bytes(whole[:len(whole) // 2])
    assert "cannot read the bundle cut" in refusal("core", "cut")
    Path("flipped").write_bytes(whole[:-1] + bytes([whole[-1] ^ 1]))
    flipped = inquest("core", "flipped", status=None)
    assert "its zstd data is corrupt" in flipped.stdout + flipped.stderr
    plain = Path(rebuilt(contents)).read_bytes()
    Path("cut").write_bytes(plain[:-30000])
    assert gaps(core_report("cut"))["core-truncated"]["cause"]["id"] == "bundle-not-whole"

    chance = random.Random(1)
    for _ in range(15):  # any field may be of any type
        manifest = json.loads(contents[name])
        for part in (manifest["core"], manifest["options"], *manifest["lookups"]):
            part[chance.choice([*part, "root", "sysroot", "problem"])] = chance.choice(
                [None, -1, 2**63 - 1, "", "%00", "%", "\x1b[2J", [[]], {}])
        changed = rebuilt(contents | {name: json.dumps(manifest).encode()})
        assert "\x1b" not in inquest("core", changed).stdout


def test_a_bundle_of_version_1_still_opens():
    process = core_report(harness.ROOT / "tests/samples/bundle-v1.tar.zst")
    assert functions(process) == ["poke", "_start"]
    assert frame_of(process, "poke")["line"] and process["crash"]["source"]


def test_libarchive_costs_nothing_until_it_is_needed(core):
    assert "libarchive" not in run("ldd", harness.INQUEST).stdout
    Path("libarchive.so.13").write_text("")
    assert "apt install libarchive13" in refusal("pack", core, env={"LD_LIBRARY_PATH": "."})
    run(harness.RELEASE_INQUEST.with_name("inquest-static"), "pack", core, "-o", "bundle")
    assert functions(core_report("bundle"))[:4] == STACK
