"""Stridon declares its part of ROCm's interfaces itself. The compiler holds them to AMD's headers.

Triton's wheel, which comes with PyTorch's, has HIP's. hipRTC's comes with the library that
scripts/test installs. MIOpen's comes only with ROCm, and is looked for in ROCM_PATH or /opt/rocm.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[2] / "src"
FOLDERS = [
    Path(os.environ.get("ROCM_PATH", "/opt/rocm"), "include"),
    *(Path(folder, "triton/backends/amd/include") for folder in sys.path),
    SOURCE.parent / "build/rocm/include",
]
NAME = r"(?:hip|miopen|MIOPEN_)\w+"

PRELUDE = """
#include <cstddef>
#include <type_traits>
using namespace stridon;

template <class Ours, class Theirs>
constexpr bool names_the_same = false;

template <class A, class B>
constexpr bool alike() {
  using Ours = std::remove_cv_t<A>;
  using Theirs = std::remove_cv_t<B>;
  if constexpr (std::is_same_v<Ours, Theirs> || names_the_same<Ours, Theirs>) {
    return true;
  } else if constexpr (std::is_pointer_v<Ours> && std::is_pointer_v<Theirs>) {
    using Pointee = std::remove_pointer_t<Ours>;
    return std::is_void_v<Pointee> || alike<Pointee, std::remove_pointer_t<Theirs>>();
  } else if constexpr ((std::is_integral_v<Ours> || std::is_enum_v<Ours>) &&
                       (std::is_integral_v<Theirs> || std::is_enum_v<Theirs>)) {
    return sizeof(Ours) == sizeof(Theirs);
  } else {
    return false;
  }
}

template <class R, class... P, class S, class... Q>
constexpr bool same_call(R (*)(P...), S (*)(Q...)) {
  return alike<R, S>() && (alike<P, Q>() && ...);
}
"""


def checks_of(header, real=""):
    """An assertion for each constant, struct and function that the header declares."""
    text = (SOURCE / header).read_text()
    space = re.search(r"namespace (stridon::\w+)", text)[1]
    lines, scope, theirs = [], "", ""
    for line in text.splitlines():
        if found := re.match(rf"struct (?:alignas\(\d+\) )?(\w+)(;| \{{) +// ({NAME})", line):
            scope, theirs = f"{space}::{found[1]}", found[3]
            lines.append(f"template <> constexpr bool names_the_same<{scope}, {theirs}> = true;")
            if found[2] != ";":
                lines.append(f"static_assert(sizeof({scope}) == sizeof({theirs}));")
        elif found := re.match(r"(?:enum class|struct) (\w+)", line):
            scope, theirs = f"{space}::{found[1]}", ""
        elif theirs and (
            found := re.match(r"  [\w:* ]+ (\w+)(?:\[\d+\]| = \w+)?; +// (\S+)", line)
        ):
            ours, its = f"{scope}, {found[1]}", f"{theirs}, {found[2]}"
            lines.append(f"static_assert(offsetof({ours}) == offsetof({its}));")
            lines.append(
                f"static_assert(sizeof({scope}::{found[1]}) == sizeof({theirs}{{}}.{found[2]}));"
            )
        elif found := re.match(r"(  |inline constexpr \w+ )(\w+) = \d+[,;](.*)", line):
            name = re.search(NAME, found[3])[0]
            ours = f"{scope if found[1] == '  ' else space}::{found[2]}"
            if "in late releases" not in line or name in real:
                lines.append(f"static_assert(long({ours}) == long({name}));")
    functions = re.findall(r'(?:\(\*(\w+)\)\([^;]*?\)|(\w+)) =\s+library\["(\w+)"\]', text)
    assert len(functions) == text.count('library["')
    for pointer, alias, name in functions:
        ours = f"decltype({scope}::{pointer or alias}){{}}"
        lines.append(f"static_assert(same_call({ours}, decltype(&{name}){{}}));")
    return lines


def folder_of(header):
    folder = next((folder for folder in FOLDERS if (folder / header).exists()), None)
    return folder or pytest.skip(f"{header} is not installed")


def expect_agreement(theirs, ours, checks, flags=()):
    # Theirs comes last, since HIP's macros break the standard headers.
    source = "".join(f"#include <{header}>\n" for header in (*ours, theirs)) + PRELUDE
    source += "\n".join(checks)
    command = ["c++", "-std=c++23", "-fsyntax-only", "-w", "-D__HIP_PLATFORM_AMD__", *flags]
    command += [f"-I{path}" for path in (folder_of(theirs), SOURCE, SOURCE.parent / "include")]
    done = subprocess.run([*command, "-xc++", "-"], input=source, text=True, capture_output=True)
    assert done.returncode == 0, done.stderr


def test_the_hip_runtime():
    ours = ["device/gpu_api.h", "device/hip/runtime.h"]
    checks = [check for header in ours for check in checks_of(header)]
    assert len(checks) > 40
    # In C++, the header overloads it.
    cast = "(static_cast<hipError_t (*)(void**, size_t)>(&hipMalloc))"
    checks = [line.replace("(&hipMalloc)", cast) for line in checks]
    expect_agreement("hip/hip_runtime_api.h", ours, checks)


def test_hiprtc():
    text = (SOURCE / "device/compiler.h").read_text()
    text = text.replace('" + product_ + "', "Code").replace('" + product_', 'Code"')
    functions = re.findall(r'\(\*(\w+)\)\([^;]*?\) =\s+find\("(\w+)"\)', text)
    assert len(functions) == 8
    checks = [
        f"static_assert(same_call(decltype(Compiler::{ours}){{}}, &hiprtc{name}));"
        for ours, name in functions
    ]
    expect_agreement("hip/hiprtc.h", ["device/compiler.h"], checks, ["-fno-access-control"])


def test_miopen():
    real = (folder_of("miopen/miopen.h") / "miopen/miopen.h").read_text()
    checks = checks_of("device/hip/miopen_api.h", real)
    assert len(checks) > 60
    expect_agreement("miopen/miopen.h", ["device/hip/miopen_api.h"], checks)
