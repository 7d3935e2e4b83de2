"""Which machine code this computer can run, and loading it."""

import functools
import platform
import sys
from typing import Any

# The standard levels of x86-64, with what each needs. Other processors get their maker's baseline.
_AVX2 = {"avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe", "popcnt", "sse4.2"}
_AVX512 = {"avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"}
_X86_LEVELS = {"x86-64-v4": _AVX2 | _AVX512, "x86-64-v3": _AVX2}


def system() -> str:
    return f"{sys.platform}-{platform.machine().lower()}"


@functools.cache
def level() -> str:
    """LLVM's name for the richest standard instruction set that this processor has."""
    try:
        features = _llvm().get_host_cpu_features()
    except RuntimeError:  # LLVM cannot tell on every system.
        return "generic"
    present = {name for name, is_present in features.items() if is_present}
    return next((name for name, needs in _X86_LEVELS.items() if needs <= present), "generic")


def levels_to_build() -> list[str]:
    """A wheel or an image is often built on one processor and run on another."""
    return list(_X86_LEVELS) if level() in _X86_LEVELS else [level()]


def target_machine(level: str) -> Any:
    """LLVM's code generator for that level, set up as numba sets up its own."""
    target = _llvm().Target.from_triple(_llvm().get_process_triple())
    relocation = {"x86": "static", "ppc": "pic"}.get(target.name[:3], "default")
    return target.create_target_machine(level, opt=3, reloc=relocation, jit=True)


def link(code: bytes) -> Any:
    """Load an object file. Its functions last for as long as the result is kept."""
    llvm = _llvm()
    llvm.check_jit_execution()  # LLVM would abort where the system forbids executable memory
    empty = llvm.parse_assembly("")
    empty.triple = llvm.get_process_triple()
    library = llvm.create_mcjit_compiler(empty, target_machine(level()))
    library.add_object_file(llvm.ObjectFileRef.from_data(code))
    library.finalize_object()
    return library


@functools.cache
def _llvm() -> Any:
    from llvmlite import binding

    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    return binding
