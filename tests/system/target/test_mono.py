"""Managed frames of Debian's Mono, from cores and from live processes."""

import fcntl
import random
import shutil
import struct
from pathlib import Path

import pytest

from gaps import gaps
from harness import (BUILD, PROGRAMS, arguments, build, core_report, frame_of, functions, run,
                     run_report)
from live import read_line, started
from mono_cases import (HARD_MODES, QUIET_DEATH, assert_app_crash, assert_arguments, assert_frames,
                        assert_parked_threads, attach_report, attach_to, build_app, compile_ahead,
                        compile_assembly, hard_stack, mono_core, thread_in)

DIE = "Contoso.Util.Native:Die"
AOT_I386 = "--aot=ld-flags=-melf_i386"  # 6.12 takes the linker to be an i386 one


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("assemblies")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        build_app()
        for name in ("Hard.exe", "Arguments.exe"):
            compile_assembly(name)
    return folder


@pytest.fixture(autouse=True)
def programs(private_world, compiled):
    shutil.copytree(compiled, ".", dirs_exist_ok=True)
    yield
    for core in Path().glob("core*"):
        core.unlink()


@pytest.fixture(scope="module")
def mono_i386():
    """Debian's i386 runtime, unpacked beside the build. Installing it would remove the host's."""
    folder = BUILD / "mono-i386"
    root = folder / "root"
    (folder / "lists/partial").mkdir(parents=True, exist_ok=True)
    with open(folder / "status", "w") as status:
        fcntl.flock(status, fcntl.LOCK_EX)
        if not root.exists():
            apt = ["apt-get", "-qq", "-oAPT::Architecture=i386", "-oAPT::Architectures=i386",
                   f"-oDir::State::Lists={folder}/lists", f"-oDir::State::Status={status.name}",
                   f"-oDir::Cache={folder}", "-oDebug::NoLocking=1"]
            run(*apt, "update")
            run(*apt, "download", "mono-runtime-sgen", "mono-runtime-common", "libc6", "libgcc-s1",
                "zlib1g", cwd=folder)
            for package in folder.glob("*.deb"):
                run("dpkg", "-x", package, folder / "unpacked")
            (folder / "unpacked").rename(root)
    libraries = f".:{root}/lib/i386-linux-gnu:{root}/usr/lib/i386-linux-gnu:{root}/usr/lib"
    return [next(root.rglob("i386-linux-gnu/ld-linux.so.2")), "--library-path", libraries,
            root / "usr/bin/mono-sgen"]


def advice(process):
    return {item["id"]: item for item in process["advice"]}


def managed(process):
    return [frame for thread in process["threads"] for frame in thread["frames"]
            if "runtime" in frame]


@pytest.mark.parametrize("mono, how", [("mono-sgen", "segv"), ("mono-sgen", "abort"),
                                       ("mono-boehm", "segv")])
def test_jit_frames_from_a_core(mono, how):
    assert_app_crash(core_report(mono_core(mono, "App.exe", how)), how)


def test_sequence_points_made_for_a_debugger():
    core = mono_core("mono", "--debug=mdb-optimizations", "App.exe", "segv")
    assert_app_crash(core_report(core), "segv")


@pytest.mark.parametrize("strip", [True, False])
def test_aot_frames_from_a_core(strip):
    compile_ahead(["mono"], "Lib.dll", "App.exe", strip=strip)
    process = core_report(mono_core("mono", "App.exe", "segv"))
    assert_app_crash(process, "segv")
    assert process["modules"][frame_of(process, DIE)["module_index"]]["path"].endswith("Lib.dll.so")
    problems = [item["problem"] for item in process["advice"] if "Lib.dll.so" in item["problem"]]
    explanation = "Lib.dll.so has no symbols: it was stripped after mono --aot wrote them"
    assert problems == ([explanation] if strip else [])


def test_a_leafs_arguments_are_true_or_unknown():
    """Unoptimized, they lie in the red zone, which the handler of Mono 6.12 overwrites."""
    build("manual/decode.c", "-O0", "-shared", "-fPIC", output="libdecode.so")
    run("mcs", "-out:Scan.exe", PROGRAMS / "manual/Scan.cs")
    process = core_report(mono_core("mono", "Scan.exe"))
    [leaf] = [frame for frame in process["threads"][0]["frames"]
              if frame.get("function") == "decode_row"]
    is_kept = "version 6.8." in run("mono", "--version").stdout
    assert arguments(leaf) == ({"pixels": "0x0", "row": "3"} if is_kept
                               else {"pixels": None, "row": None})


@pytest.mark.parametrize("ahead, how", [(True, "abort"), (False, "segv")])
def test_i386(mono_i386, ahead, how):
    build("mono/crashme.c", "-m32", "-O1", "-shared", "-fPIC", "-nostdlib", output="libcrashme.so")
    if ahead:
        compile_ahead(mono_i386, "Lib.dll", "App.exe", option=AOT_I386)
    process = core_report(mono_core(*mono_i386, "App.exe", how))
    assert process["arch"] == "i386"
    assert_app_crash(process, how)
    assert_parked_threads(attach_report(*mono_i386))


@pytest.mark.parametrize("flags", ["-O0 -fno-pic -no-pie", "-O2 -fno-pic -no-pie", "-O0 -fpic -pie",
                                   "-O2 -fpic -pie -fcf-protection"])
def test_the_root_is_found_however_an_i386_runtime_was_compiled(flags):
    program = build("mono/accessor.c", "-m32", "-nostdlib", "-rdynamic", *flags.split(),
                    "/lib32/libc.so.6")
    gap = gaps(core_report(mono_core(program)))["mono-not-read"]
    assert gap["problem"]["id"] == "mono-not-running"


def test_embedded_runtime():
    host = build("mono/embed.c", "-l:libmonosgen-2.0.so.1")
    assert_app_crash(core_report(mono_core(host, "App.exe", "segv")), "segv")


@pytest.mark.parametrize("ahead", [False, True])
def test_live_process(ahead):
    if ahead:
        compile_ahead(["mono"], "Lib.dll", "App.exe")
    assert_parked_threads(attach_report("mono"))
    [process] = run_report("mono", "App.exe", "segv", env=QUIET_DEATH)["processes"]
    assert_app_crash(process, "segv")


def test_a_live_process_that_is_compiling():
    compile_assembly("Busy.exe")
    with started("mono", "Busy.exe") as busy:
        assert read_line(busy.stdout) == "ready"
        for _ in range(4):
            assert_frames(thread_in(attach_to(busy.pid), "Busy:Main"),
                          ["Busy:Main", ..., "mono_jit_exec"])


@pytest.mark.parametrize("mode", HARD_MODES)
def test_hard_stacks(mode):
    process = core_report(mono_core("mono", "Hard.exe", mode))
    assert_frames(process["threads"][0]["frames"], hard_stack(mode))
    assert not process["incomplete"]


@pytest.mark.parametrize("mode", ["unhandled", "overflow"])
def test_a_managed_exception_is_no_crash(mode):
    assert run_report("mono", "Hard.exe", mode, env=QUIET_DEATH, status=1)["processes"] == []


@pytest.mark.parametrize("kind", ["jit", "aot", "i386"])
def test_every_way_to_pass_an_argument(kind, request):
    mono = request.getfixturevalue("mono_i386") if kind == "i386" else ["mono"]
    if kind == "aot":
        compile_ahead(mono, "Arguments.exe")
    assert_arguments(core_report(mono_core(*mono, "Arguments.exe")))


def test_only_arguments_from_registers_are_uncertain():
    process = core_report(mono_core("mono", "App.exe", "segv"))
    assert all(argument["uncertain"] for argument in frame_of(process, DIE)["args"])
    on_stack = frame_of(process, "Contoso.Util.Spooler`1/Job:Submit")["args"]
    assert on_stack and not any("uncertain" in argument for argument in on_stack)


def test_an_assembly_loaded_from_memory():
    compile_assembly("Loader.exe")
    core = mono_core("mono", "Loader.exe", "Hard.exe", "catch")
    Path("Hard.exe").unlink()
    assert_frames(core_report(core)["threads"][0]["frames"],
                  ["Hard:Die", "Hard:InCatch", "Hard:Main", ..., "Loader:Main"])


def test_an_assembly_must_be_the_one_that_was_loaded():
    core = mono_core("mono", "App.exe", "segv")
    depth = len(functions(core_report(core)))
    Path("kept").mkdir()
    for name in ("Lib.dll", "Lib.dll.mdb"):
        shutil.move(name, "kept")
    assert "Lib.dll" in advice(core_report(core))["missing-file"]["problem"]

    compile_assembly("Lib.dll", "-target:library", "-checked")
    process = core_report(core)
    assert gaps(process)["assembly-not-read"]["file"] == "Lib.dll"
    assert gaps(process)["assembly-not-read"]["problem"]["id"] == "assembly-mvid-differs"
    assert "assembly-mismatch" in advice(process)
    assert len(functions(process)) == depth
    assert "Contoso.Printing.Program:Main" in functions(process)
    assert not any("Contoso.Util" in (name or "") for name in functions(process))

    assert_app_crash(core_report(core, "--debug-dir", "kept"), "segv")


def test_an_image_compiled_without_symbols():
    run("mono", "--aot=no-write-symbols", "Lib.dll")
    process = core_report(mono_core("mono", "App.exe", "segv"))
    assert_app_crash(process, "segv")
    assert "ran without write-symbols" in advice(process)["aot-no-symbols"]["problem"]


def test_lines_must_be_from_the_same_build():
    core = mono_core("mono", "App.exe", "segv")
    shutil.copy("App.exe.mdb", "Lib.dll.mdb")
    process = core_report(core)
    assert "line" not in frame_of(process, DIE)
    assert arguments(frame_of(process, DIE))["depth"] == "0"
    assert gaps(process)["managed-lines-unfit"]["file"].endswith("Lib.dll.mdb")
    assert advice(process)["no-managed-lines"]["problem"] == "no lines for Lib.dll"


def core_segments(core):
    """The address, size and offset of each part of memory that a core holds."""
    with open(core, "rb") as file:
        table, count = struct.unpack("<32xQ16xH", file.read(58))
        file.seek(table)
        headers = struct.iter_unpack("<I4xQQ8xQ16x", file.read(56 * count))
    return [(start, size, offset) for kind, offset, start, size in headers if kind == 1]


def patch_core(core, changes):
    segments = core_segments(core)
    with open(core, "r+b") as file:
        for address, data in changes.items():
            [offset] = [offset + address - start for start, size, offset in segments
                        if start <= address < start + size]
            file.seek(offset)
            file.write(data)


def exported_address(process, file, symbol):
    [module] = [module for module in process["modules"] if module["path"].endswith(file)]
    [offset] = [line.split()[0] for line in run("nm", "-D", module["path"]).stdout.splitlines()
                if line.endswith(f" {symbol}")]
    return int(module["base"], 16) + int(offset, 16)


def test_an_unknown_aot_format_falls_back_on_symbols():
    compile_ahead(["mono"], "Lib.dll", strip=False)
    core = mono_core("mono", "App.exe", "segv")
    process = core_report(core)
    for image in ("Lib.dll.so", "mscorlib.dll.so"):
        info = exported_address(process, image, "mono_aot_file_info")
        patch_core(core, {info: struct.pack("<I", 999)})
    process = core_report(core)
    assert gaps(process)["aot-not-read"]["problem"]["args"] == {"version": 999}
    names = [frame.get("function") for frame in managed(process)]
    assert "System_Threading_ThreadHelper_ThreadStart" in names and None not in names
    assert "Contoso.Printing.Program:Main" in functions(process)


def test_a_damaged_runtime_gives_the_native_stack_and_a_note():
    core = mono_core("mono", "App.exe", "abort")
    accessor = exported_address(core_report(core), "mono-sgen", "mono_get_root_domain")
    listing = run("objdump", "-d", "--disassemble=mono_get_root_domain", "/usr/bin/mono").stdout
    start, variable = (int(listing.split(before)[1].split()[0], 16)
                       for before in (".text:\n\n", "# "))
    patch_core(core, {accessor - start + variable: struct.pack("<Q", accessor)})
    process = core_report(core)
    assert gaps(process)["mono-not-read"]["problem"]["id"] == "mono-code-table-damaged"
    assert "crash_abort" in functions(process) and not managed(process)


def test_a_damaged_heap_never_gives_a_wrong_method():
    def methods(process):
        return {(frame["address"], frame["function"].split(":")[-1].split("<")[0])
                for frame in managed(process) if "line" in frame and "function" in frame}

    core = mono_core("mono", "App.exe", "segv")
    process, chance = core_report(core), random.Random(1)
    true_methods = methods(process)
    runtime = exported_address(process, "mono-sgen", "_end")
    start, size, _ = min(segment for segment in core_segments(core) if segment[0] > runtime)
    heap = range(start, start + size, 8)
    for _ in range(12):
        patch_core(core, {chance.choice(heap): struct.pack("<Q", chance.choice(heap))
                          for _ in range(len(heap) // 200)})
        process = core_report(core)
        assert methods(process) <= true_methods and "crash_segv" in functions(process)
    assert process["incomplete"]


def test_a_damaged_size_lends_no_name_to_the_methods_that_follow():
    core = mono_core("mono", "App.exe", "segv")
    process = core_report(core)
    names = {frame["address"]: frame.get("function") for frame in managed(process)}
    runtime = exported_address(process, "mono-sgen", "_end")
    start, size, offset = min(segment for segment in core_segments(core) if segment[0] > runtime)
    with open(core, "rb") as file:
        file.seek(offset)
        words = struct.unpack(f"<{size // 8}Q", file.read(size))
    compiled = [int(frame["address"], 16) for frame in managed(process)
                if "module_index" not in frame]
    # In a MonoJitInfo, the word after the code's address ends with its size.
    sizes = sorted((code, start + 8 * i + 12)
                   for i, (code, after) in enumerate(zip(words, words[1:]))
                   if after >> 32 < 4096 and any(0 < pc - code < after >> 32 for pc in compiled))
    assert len({code for code, _ in sizes}) > 3
    patch_core(core, {at: struct.pack("<I", 1 << 20 if code == sizes[0][0] else 1)
                      for code, at in sizes})
    damaged = managed(core_report(core))
    assert all(frame.get("function") in (names.get(frame["address"]), None) for frame in damaged)


def test_damaged_files_never_lose_a_frame():
    compile_ahead(["mono"], "Lib.dll", "App.exe")
    core = mono_core("mono", "App.exe", "segv")
    whole = {Path(name): Path(name).read_bytes() for name in ("Lib.dll", "Lib.dll.mdb", "App.exe")}
    depth, chance = len(functions(core_report(core))), random.Random(1)
    for _ in range(12):
        for path, data in whole.items():
            damaged = bytearray(data)
            for _ in range(len(data) // 100):
                byte = chance.choice([0, 255, chance.randrange(256)])
                damaged[chance.randrange(len(data))] = byte
            path.write_bytes(damaged)
        assert len(functions(core_report(core))) == depth


def test_the_interpreter_is_noted():
    process = core_report(mono_core("mono", "--interpreter", "Hard.exe", "catch"))
    assert "mono-interpreter" in gaps(process)


def test_a_line_is_marked_where_a_sequence_point_covers_several():
    compile_assembly("Coarse.exe", "-optimize")
    process = core_report(mono_core("mono", "Coarse.exe"))
    assert frame_of(process, "Coarse:Sum")["line_uncertain"]
    assert "line_uncertain" not in frame_of(process, "Coarse:Main")
