use std::marker::PhantomData;
use std::ops::Deref;

use stridon_sys as sys;

use crate::device::{Device, Stream};
use crate::error::{Result, bad_value};
use crate::layout::Layout;
use crate::memory::{Memory, place};
use crate::options::Options;

/// A lifetime that can neither shrink nor grow, and so tells one scope from every other.
pub(crate) type Brand<'scope> = PhantomData<fn(&'scope ()) -> &'scope ()>;

/// Starts work on one stream. What it borrows stays borrowed until the scope has waited for the
/// stream, which it does even after an error or a panic. No value's destructor does the waiting, so
/// `mem::forget` cannot skip it.
#[doc = include_str!("scope_rules.md")]
#[derive(Clone, Copy, Debug)]
pub struct Scope<'scope, 'env: 'scope> {
    pub(crate) stream: Stream<'scope>,
    pub(crate) options: Option<&'scope Options>,
    brand: Brand<'scope>,
    environment: PhantomData<&'env mut &'env ()>,
}

impl Device {
    /// [`Stream::scope`] on the default stream.
    pub fn scope<'env, R>(
        self,
        work: impl for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> Result<R>,
    ) -> Result<R> {
        Stream::default_of(self).scope(work)
    }
}

impl Stream<'_> {
    /// Calls `work`, then waits for all that it started.
    pub fn scope<'env, R>(
        self,
        work: impl for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> Result<R>,
    ) -> Result<R> {
        let scope =
            Scope { stream: self, options: None, brand: PhantomData, environment: PhantomData };
        then_wait(|| work(&scope), || self.synchronize())
    }
}

/// Calls `wait` however `work` ends. A failure of `work` is the one that is reported.
pub(crate) fn then_wait<R>(
    work: impl FnOnce() -> Result<R>,
    wait: impl FnOnce() -> Result<()>,
) -> Result<R> {
    use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
    let outcome = catch_unwind(AssertUnwindSafe(work));
    let waited = wait();
    let value = outcome.unwrap_or_else(|panic| resume_unwind(panic))?;
    waited.map(|()| value)
}

impl<'scope> Scope<'scope, '_> {
    /// A tensor whose lowest byte is the first of `memory`, which is on the scope's device or on
    /// the host.
    pub fn input<M: Memory + ?Sized>(
        &self,
        memory: &'scope M,
        layout: &Layout,
    ) -> Result<Tensor<'scope>> {
        self.view(memory, memory.address().cast_mut(), layout)
    }

    /// As [`input`](Self::input), for a tensor that operators may also write.
    pub fn output<M: Memory + ?Sized>(
        &self,
        memory: &'scope mut M,
        layout: &Layout,
    ) -> Result<TensorMut<'scope>> {
        let address = memory.address_mut();
        self.view(memory, address, layout).map(TensorMut)
    }

    /// The same scope, whose one-call functions follow `options`.
    pub fn with_options(&self, options: &'scope Options) -> Self {
        Self { options: Some(options), ..*self }
    }

    fn view<M: Memory + ?Sized>(
        &self,
        memory: &M,
        address: *mut M::Element,
        layout: &Layout,
    ) -> Result<Tensor<'scope>> {
        self.require_covers(memory.device())?;
        Ok(Tensor {
            raw: place(memory, address, layout)?,
            layout: layout.clone(),
            brand: PhantomData,
        })
    }

    /// Work on the CPU is over when its call returns, but no other GPU would be waited for.
    pub(crate) fn require_covers(&self, device: Device) -> Result<()> {
        if device == Device::Cpu || device == self.stream.device {
            return Ok(());
        }
        bad_value(format!("a scope on {} cannot use {device}", self.stream.device))
    }
}

/// Memory and a layout that fits it, for one scope's operators to read.
#[derive(Debug)]
pub struct Tensor<'scope> {
    pub(crate) raw: sys::stridon_tensor,
    layout: Layout,
    brand: Brand<'scope>,
}

impl Tensor<'_> {
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    pub fn device(&self) -> Device {
        Device::from_raw(self.raw.device)
    }
}

/// A tensor that operators may write. Later ones in its scope may read it too.
#[derive(Debug)]
pub struct TensorMut<'scope>(Tensor<'scope>);

impl<'scope> Deref for TensorMut<'scope> {
    type Target = Tensor<'scope>;

    fn deref(&self) -> &Tensor<'scope> {
        &self.0
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::panic::{AssertUnwindSafe, catch_unwind};

    use super::*;

    #[test]
    fn the_wait_follows_a_panic() {
        let waited = Cell::new(false);
        let wait = || {
            waited.set(true);
            Ok(())
        };
        let outcome =
            catch_unwind(AssertUnwindSafe(|| then_wait::<()>(|| panic!("planted"), wait)));
        assert!(outcome.is_err() && waited.get());
    }

    #[test]
    fn the_wait_follows_an_error_and_the_first_failure_is_reported() {
        let waits = Cell::new(0);
        let wait = || {
            waits.set(waits.get() + 1);
            bad_value("wait".into())
        };
        assert_eq!(then_wait::<()>(|| bad_value("work".into()), wait), bad_value("work".into()));
        assert_eq!(then_wait(|| Ok(()), wait), bad_value("wait".into()));
        assert_eq!(waits.get(), 2);
    }
}
