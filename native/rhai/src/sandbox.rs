//! The engine: Rhai's standard library, with no way out.

use std::cell::Cell;

use rhai::packages::{Package, StandardPackage};
use rhai::{Dynamic, Engine, EvalAltResult, Module, OptimizationLevel, Shared};

use crate::memory;

thread_local! {
    static STANDARD: Shared<Module> = StandardPackage::new().as_shared_module();
    /// Rhai gives `print` no way to fail, so the attempt is noted for later.
    pub static PRINTED: Cell<bool> = const { Cell::new(false) };
}

pub fn engine(operations: u64) -> Engine {
    // A raw engine has no module resolver, so `import` finds no file.
    let mut engine = Engine::new_raw();
    engine
        .register_global_module(STANDARD.with(Shared::clone))
        // Folding constants is running the script, and planning compiles it with no limits set.
        .set_optimization_level(OptimizationLevel::None)
        .set_max_operations(operations)
        .set_max_expr_depths(128, 128)
        .on_progress(|_| memory::is_exhausted().then_some(Dynamic::UNIT))
        .on_print(|_| PRINTED.set(true))
        .on_debug(|_, _, _| PRINTED.set(true))
        // A sleeping script uses no CPU time, so no deadline would end it.
        .register_fn("sleep", |_: i64| refuse_to_sleep())
        .register_fn("sleep", |_: f64| refuse_to_sleep());
    engine
}

fn refuse_to_sleep() -> Result<(), Box<EvalAltResult>> {
    Err("a script cannot sleep".into())
}
