"""Runs WebAssembly in Wasmtime. The argument, if any, is the profiler for its Config."""

import sys
import time

import wasmtime

config = wasmtime.Config()
if sys.argv[1:]:
    config.profiler = sys.argv[1]
store = wasmtime.Store(wasmtime.Engine(config))
module = wasmtime.Module(
    store.engine,
    """(module
      (func $inner (param i32) (loop (br_if 0 (local.tee 0 (i32.sub (local.get 0) (i32.const 1))))))
      (func $outer (export "outer") (param i32) (call $inner (local.get 0)) (call $inner (local.get 0))))""",
)
outer = wasmtime.Instance(store, module, []).exports(store)["outer"]
end = time.process_time() + 0.6
while time.process_time() < end:
    outer(store, 10_000_000)
