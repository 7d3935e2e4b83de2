"""Compiling the kernels to object files. A reader of the algorithm can skip this.

It changes numba's settings and the forest's modules, so it needs a process to itself:
`python -m mlassess.forest.compiler FOLDER`.
"""

import argparse
import itertools
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, cast

# numba would optimise a function again for each caller above it. Once, at the end, is enough.
os.environ["NUMBA_OPT"] = "0"
os.environ["NUMBA_DISABLE_JIT"] = "0"

import numba
import numpy as np
from llvmlite import binding as llvm
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from mlassess.forest import compiling, intrinsics, processor  # noqa: F401
from mlassess.forest.coding import code_table
from mlassess.forest.grower import grow_tree
from mlassess.forest.sampling import Sampler
from mlassess.forest.settings import ForestSettings
from mlassess.forest.table import MOST_BINS
from mlassess.forest.trees import Trees

# Python allocates every array, so the kernels need no reference counting (_nrt), nor anything else
# of numba's when they run.
_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "_nrt": False,
    "no_cfunc_wrapper": True,
    "no_cpython_wrapper": True,
}
_WORD = ir.IntType(64)
# numba's helpers have no type annotations.
_POINTER = cast(Any, types.CPointer)(types.int64)
_type_of: Any = numba.typeof

Examples = dict[Callable[..., None], tuple[Any, ...]]  # the arguments of one call to each kernel


def use_every_kernel() -> None:
    """The arguments that the kernels get here settle the types that they are compiled for."""
    X = np.arange(MOST_BINS + 1, dtype=np.float32)[:, None]  # one wide column
    sample = Sampler(np.arange(2.0), None, None).draw(np.random.default_rng(0))
    nodes, _ = grow_tree(code_table(X, (), 1, 1), ForestSettings().rules(2, 1, 0), sample, 1)
    Trees(nodes, 1, 1).predict(X[:2])


def translate(module: str, examples: Examples) -> Any:
    """An LLVM module, not yet optimised, that exports this module's kernels and nothing else."""
    linked, exported = llvm.parse_assembly(""), []
    for function, arguments in examples.items():
        if compiling.module_of(function) != module:
            continue
        compiled = _compile_entry(function, _type_of(arguments))
        part = llvm.parse_assembly(compiled.library.get_llvm_str())
        exported.append(compiling.symbol(function.__name__, compiling.flatten(arguments)[1]))
        part.get_function(compiled.fndesc.mangled_name).name = exported[-1]
        linked.link_in(part)
    for value in (*linked.functions, *linked.global_variables):
        if not value.is_declaration and value.name not in exported:
            value.linkage = "internal"
    return linked


def emit(translated: Any, level: str) -> bytes:
    """The object file for one level of processor."""
    machine, module = processor.target_machine(level), translated.clone()
    tuning = llvm.create_pipeline_tuning_options(speed_level=3)
    tuning.loop_vectorization = True
    tuning.loop_unrolling = tuning.loop_interleaving = False  # Most loops here are short.
    passes = llvm.create_pass_builder(machine, tuning)
    passes.getModulePassManager().run(module, passes)
    return bytes(machine.emit_object(module))


def _example_arguments() -> Examples:
    """Run every kernel as plain Python, and note what it was given."""
    examples = {}

    def note_and_run(function: Callable[..., None], arguments: tuple[Any, ...]) -> None:
        examples[function] = arguments
        function(*arguments)

    compiling.run = note_and_run
    use_every_kernel()
    return examples


def _compile_inlined_functions_on_demand() -> None:
    """Put numba's form of each marked function in its place, wherever it was imported."""
    compile_inlined = numba.njit(forceinline=True, **_OPTIONS)
    replacements = {id(plain): compile_inlined(plain) for plain in compiling.inlined_functions}
    for name, module in list(sys.modules.items()):
        if name.startswith("mlassess.forest."):
            for attribute, value in list(vars(module).items()):
                setattr(module, attribute, replacements.get(id(value), value))


def _compile_entry(function: Callable[..., None], argument_types: Any) -> Any:
    """Compile a function of one pointer, to the words that `compiling.flatten` gives."""

    def read_arguments(_: Any, pointer: Any) -> Any:
        def emit_reading(context: Any, builder: Any, _: Any, args: Any) -> Any:
            words = (builder.load(builder.gep(args[0], [_WORD(at)])) for at in itertools.count())
            return _unflatten(context, builder, argument_types, words)

        return argument_types(pointer), emit_reading

    read: Any = intrinsic(read_arguments)
    body: Any = numba.njit(forceinline=True, **_OPTIONS)(function)

    def entry(pointer: Any) -> None:
        body(*read(pointer))

    compiled = numba.njit((_POINTER,), **_OPTIONS)(entry)
    return compiled.overloads[compiled.signatures[0]]


def _unflatten(context: Any, builder: Any, kind: Any, words: Iterator[Any]) -> Any:
    """Emit the instructions that make a value of numba's type `kind` from the next words."""
    if isinstance(kind, types.BaseTuple):
        items = [_unflatten(context, builder, item, words) for item in cast(Any, kind)]
        return context.make_tuple(builder, kind, items)
    if not isinstance(kind, types.Array):
        return context.cast(builder, next(words), types.int64, kind)
    array = context.make_array(kind)(context, builder)
    data = builder.inttoptr(next(words), array.data.type)
    shape = [next(words) for _ in range(kind.ndim)]
    item_size = _WORD(context.get_abi_sizeof(context.get_data_type(kind.dtype)))
    strides = [item_size]
    for length in reversed(shape[1:]):
        strides.insert(0, builder.mul(strides[0], length))
    context.populate_array(
        array, data=data, shape=shape, strides=strides, itemsize=item_size, meminfo=None
    )
    return array._getvalue()


def main() -> None:
    parser = argparse.ArgumentParser(description="Compile the forest's kernels.")
    parser.add_argument("folder", type=Path, help="where to save the object files")
    parser.add_argument("--only", choices=compiling.MODULES, help="one module, for this processor")
    options = parser.parse_args()
    modules = [options.only] if options.only else compiling.MODULES
    levels = [processor.level()] if options.only else processor.levels_to_build()

    examples = _example_arguments()
    _compile_inlined_functions_on_demand()
    for module in modules:
        translated = translate(module, examples)
        for level in levels:
            path = options.folder / compiling.file_name(module, level)
            compiling.save(emit(translated, level), path)


if __name__ == "__main__":
    main()
