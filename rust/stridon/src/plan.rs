use std::ffi::c_void;
use std::fmt;
use std::marker::PhantomData;
use std::ptr::null_mut;
use std::str::FromStr;

use stridon_sys as sys;

use crate::device::Device;
use crate::error::{Error, Result, bad_value};
use crate::ffi::{Handle, c_string, check, receive, receive_text};
use crate::layout::Layout;
use crate::memory::{Buffer, Memory};
use crate::operation::Operation;
use crate::options::Options;
use crate::scope::{Brand, Scope, Tensor, TensorMut};

/// No operator has more inputs, or more outputs.
const MAX_OPERANDS: usize = 4;

type Layouts = Vec<Option<Layout>>;

/// An operation and the layouts of its operands, checked. Operands come in the order of the
/// one-call function's.
///
/// It parses from, and displays as, text such as `topk x=float32[64,128256] k=50`.
#[derive(Debug)]
pub struct Problem {
    handle: Handle<sys::stridon_problem>,
    inputs: Layouts,
    outputs: Layouts,
}

// SAFETY: a problem is plain data.
unsafe impl Send for Problem {}
// SAFETY: a problem is immutable.
unsafe impl Sync for Problem {}

impl Problem {
    /// Trailing operands may be left out. An absent output is made dense, in the input's memory
    /// order.
    pub fn new(
        operation: &Operation,
        inputs: &[Option<&Layout>],
        outputs: &[Option<&Layout>],
    ) -> Result<Self> {
        let raw = |layout: &Option<&Layout>| layout.map(|layout| layout.raw).unwrap_or_default();
        let inputs: Vec<_> = inputs.iter().map(raw).collect();
        let outputs: Vec<_> = outputs.iter().map(raw).collect();
        // SAFETY: the lists have these lengths, and the call gives a problem.
        Self::from_handle(unsafe {
            Handle::receive(sys::stridon_problem_destroy, |problem| {
                sys::stridon_problem_create(
                    &operation.raw(),
                    inputs.as_ptr(),
                    inputs.len(),
                    outputs.as_ptr(),
                    outputs.len(),
                    problem,
                )
            })
        }?)
    }

    /// One entry for each input that the operator can have.
    pub fn inputs(&self) -> &[Option<Layout>] {
        &self.inputs
    }

    /// One entry for each output that the operator can have.
    pub fn outputs(&self) -> &[Option<Layout>] {
        &self.outputs
    }

    /// What a plan would choose, and why each other algorithm refused or lost. It compiles nothing.
    pub fn explain(&self, device: Device, options: Option<&Options>) -> Result<String> {
        let (problem, options) = (self.handle.get(), Options::raw(options));
        // SAFETY: the handles are live, and the call gives a text.
        unsafe { receive_text(|text| sys::stridon_explain(device.raw(), problem, options, text)) }
    }

    fn from_handle(handle: Handle<sys::stridon_problem>) -> Result<Self> {
        let problem = handle.get();
        let (mut input_count, mut output_count) = (0, 0);
        // SAFETY: the pointers are live.
        check(unsafe {
            sys::stridon_problem_operand_counts(problem, &mut input_count, &mut output_count)
        })?;
        let layouts = |count, get: unsafe extern "C" fn(_, _, _) -> _| -> Result<Layouts> {
            let layout = |place| {
                // SAFETY: the pointers are live.
                let raw: sys::stridon_layout = receive(|raw| unsafe { get(problem, place, raw) })?;
                (raw.dtype != sys::STRIDON_DTYPE_NONE).then(|| Layout::from_raw(raw)).transpose()
            };
            (0..count).map(layout).collect()
        };
        let inputs = layouts(input_count, sys::stridon_problem_input)?;
        let outputs = layouts(output_count, sys::stridon_problem_output)?;
        Ok(Self { handle, inputs, outputs })
    }
}

impl FromStr for Problem {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = c_string(text)?;
        // SAFETY: the text is live, and the call gives a problem.
        Self::from_handle(unsafe {
            Handle::receive(sys::stridon_problem_destroy, |problem| {
                sys::stridon_problem_parse(text.as_ptr(), problem)
            })
        }?)
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        // SAFETY: the handle is live, and the call gives a text.
        let text =
            unsafe { receive_text(|text| sys::stridon_problem_text(self.handle.get(), text)) };
        formatter.write_str(&text.map_err(|_| fmt::Error)?)
    }
}

/// A chosen and compiled way to run one problem, by [`Scope::run`].
#[derive(Debug)]
pub struct Plan {
    handle: Handle<sys::stridon_plan>,
    device: Device,
    inputs: Layouts,
    outputs: Layouts,
}

// SAFETY: any thread may use or destroy a plan.
unsafe impl Send for Plan {}
// SAFETY: a plan is immutable, and a run keeps its state in the caller's workspace.
unsafe impl Sync for Plan {}

impl Plan {
    pub fn new(device: Device, problem: &Problem, options: Option<&Options>) -> Result<Self> {
        // SAFETY: the handles are live, and the call gives a plan.
        let handle = unsafe {
            Handle::receive(sys::stridon_plan_destroy, |plan| {
                sys::stridon_plan_create(
                    device.raw(),
                    problem.handle.get(),
                    Options::raw(options),
                    plan,
                )
            })
        }?;
        Ok(Self {
            handle,
            device,
            inputs: problem.inputs.clone(),
            outputs: problem.outputs.clone(),
        })
    }

    pub fn explain(&self) -> Result<String> {
        // SAFETY: the handle is live, and the call gives a text.
        unsafe { receive_text(|text| sys::stridon_plan_explain(self.handle.get(), text)) }
    }

    pub fn workspace_bytes(&self) -> usize {
        // SAFETY: the pointers are live.
        receive(|bytes| unsafe { sys::stridon_plan_workspace_bytes(self.handle.get(), bytes) })
            .expect("only a null pointer fails")
    }

    /// The library sees only addresses, so it cannot check that they have the plan's layouts.
    fn address(
        &self,
        side: &str,
        place: usize,
        planned: &Layouts,
        tensor: &Tensor,
    ) -> Result<*mut c_void> {
        let Some(Some(planned)) = planned.get(place) else {
            return bad_value(format!("the plan has no {side} {place}"));
        };
        let (layout, device) = (tensor.layout(), tensor.device());
        if device != self.device || !layout.places_like(planned) {
            return bad_value(format!(
                "{side} {place} is {layout} on {device}, but the plan is for {planned} on {}",
                self.device
            ));
        }
        Ok(tensor.raw.data)
    }
}

/// Scratch memory, which the runs of one scope may share.
#[derive(Debug)]
pub struct Workspace<'scope> {
    data: *mut u8,
    bytes: usize,
    device: Device,
    brand: Brand<'scope>,
}

impl<'scope> Scope<'scope, '_> {
    pub fn workspace(&self, memory: &'scope mut Buffer<u8>) -> Workspace<'scope> {
        Workspace {
            data: memory.address_mut(),
            bytes: memory.length(),
            device: memory.device(),
            brand: PhantomData,
        }
    }

    /// Starts a run, on tensors with the plan's layouts. It allocates nothing. Trailing absent
    /// inputs may be left out, and absent outputs are.
    pub fn run(
        &self,
        plan: &'scope Plan,
        inputs: &[Option<&Tensor<'scope>>],
        outputs: &mut [&mut TensorMut<'scope>],
        workspace: &mut Workspace<'scope>,
    ) -> Result<()> {
        self.require_covers(plan.device)?;
        if workspace.device != plan.device {
            let (held, needed) = (workspace.device, plan.device);
            return bad_value(format!("the workspace is on {held}, but the plan is for {needed}"));
        }
        let (mut sources, mut targets) = ([null_mut(); MAX_OPERANDS], [null_mut(); MAX_OPERANDS]);
        for (place, input) in inputs.iter().enumerate() {
            if let Some(input) = input {
                sources[place] = plan.address("input", place, &plan.inputs, input)?;
            }
        }
        for (place, output) in outputs.iter().enumerate() {
            targets[place] = plan.address("output", place, &plan.outputs, output)?;
        }
        // SAFETY: each address has the plan's layout or is null, which the library checks. The scope
        // keeps the memory, the stream and the plan until the work is over.
        check(unsafe {
            sys::stridon_plan_run(
                plan.handle.get(),
                self.stream.handle,
                sources.as_ptr().cast(),
                MAX_OPERANDS,
                targets.as_ptr(),
                MAX_OPERANDS,
                workspace.data.cast(),
                workspace.bytes,
            )
        })
    }

    /// The plan that a convolution with `constant_filter` runs on. It holds `w` in the form that
    /// its algorithm reads. Runs are still given `w`, and are wrong if it has changed.
    pub fn pack(&self, plan: &Plan, w: &Tensor<'scope>) -> Result<Plan> {
        let w = plan.address("input", 1, &plan.inputs, w)?;
        // SAFETY: `w` has the plan's layout, and the call waits and gives a plan.
        let handle = unsafe {
            Handle::receive(sys::stridon_plan_destroy, |packed| {
                sys::stridon_plan_pack(plan.handle.get(), self.stream.handle, w, packed)
            })
        }?;
        Ok(Plan {
            handle,
            device: plan.device,
            inputs: plan.inputs.clone(),
            outputs: plan.outputs.clone(),
        })
    }
}
