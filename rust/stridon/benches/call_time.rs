//! Prints the host time of the tiny copy that tests/timing/call_time.cpp times from C++ and C.

use std::time::{Duration, Instant};

use stridon::{Buffer, Device, Plan, Result};

fn report(name: &str, mut call: impl FnMut() -> Result<()>) -> Result<()> {
    const ROUNDS: u32 = 200;
    const CALLS: u32 = 5000;
    let mut best = Duration::MAX;
    for _ in 0..ROUNDS {
        let start = Instant::now();
        (0..CALLS).try_for_each(|_| call())?;
        best = best.min(start.elapsed());
    }
    println!("Rust, {name}: {} ns", (best / CALLS).as_nanos());
    Ok(())
}

fn main() -> Result<()> {
    let cpu = Device::Cpu;
    let layout = "float32[4]".parse()?;
    let plan = Plan::new(cpu, &"relayout src=float32[4]".parse()?, None)?;
    let (from, mut to) = (Buffer::<f32>::zeroed(cpu, 4)?, Buffer::<f32>::zeroed(cpu, 4)?);
    let mut scratch = Buffer::zeroed(cpu, plan.workspace_bytes())?;
    cpu.scope(|scope| {
        let (src, mut dst) = (scope.input(&from, &layout)?, scope.output(&mut to, &layout)?);
        let mut workspace = scope.workspace(&mut scratch);
        report("one call", || scope.relayout(&src, &mut dst))?;
        report("plan", || scope.run(&plan, &[Some(&src)], &mut [&mut dst], &mut workspace))
    })?;
    report("one call, with its scope and tensors", || {
        cpu.scope(|scope| {
            scope.relayout(&scope.input(&from, &layout)?, &mut scope.output(&mut to, &layout)?)
        })
    })
}
