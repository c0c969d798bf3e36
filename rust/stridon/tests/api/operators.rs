//! A known answer for each one-call function, with operands that differ enough to show a swap.

use stridon::*;

use crate::{device, layout};

type Operand<'a> = (&'a str, &'a [f32]);

/// Runs `call` on float inputs, int64 inputs, a float output and an int64 output.
fn outputs(
    floats: &[Operand],
    integers: &[(&str, &[i64])],
    [y_layout, indices_layout]: [&str; 2],
    call: impl for<'s> FnOnce(
        &Scope<'s, '_>,
        &[Tensor<'s>],
        &mut TensorMut<'s>,
        &mut TensorMut<'s>,
    ) -> Result<()>,
) -> (Vec<f32>, Vec<i64>) {
    fn upload<T: Element>(operands: &[(&str, &[T])]) -> Vec<(Layout, Buffer<T>)> {
        let buffer = |values| Buffer::from_slice(device(), values).unwrap();
        operands.iter().map(|&(text, values)| (layout(text), buffer(values))).collect()
    }
    let (floats, integers) = (upload(floats), upload(integers));
    let (y_layout, indices_layout) = (layout(y_layout), layout(indices_layout));
    let mut y = Buffer::zeroed(device(), y_layout.elements()).unwrap();
    let mut indices = Buffer::zeroed(device(), indices_layout.elements()).unwrap();
    let outcome = device().scope(|scope| {
        let floats = floats.iter().map(|(layout, buffer)| scope.input(buffer, layout));
        let integers = integers.iter().map(|(layout, buffer)| scope.input(buffer, layout));
        let inputs = floats.chain(integers).collect::<Result<Vec<_>>>()?;
        let mut y = scope.output(&mut y, &y_layout)?;
        call(scope, &inputs, &mut y, &mut scope.output(&mut indices, &indices_layout)?)
    });
    outcome.unwrap();
    (y.to_vec().unwrap(), indices.to_vec().unwrap())
}

const UNUSED: &str = "int64[0]";
const X: Operand = ("float32[1,1,4]", &[3., 9., 4., 1.]);
const W: Operand = ("float32[1,1,2]", &[1., 10.]);
const BIAS: Operand = ("float32[1]", &[100.]);
const GRAD: Operand = ("float32[1,1,2]", &[5., 7.]);

#[test]
fn relayout_places_negative_strides_within_the_memory() {
    let reversed = ("float32[2,2]:(-1,-2)", X.1);
    let (y, _) =
        outputs(&[reversed], &[], ["float32[4]", UNUSED], |s, x, y, _| s.relayout(&x[0], y));
    assert_eq!(y, [1., 9., 4., 3.]);
}

#[test]
fn relayout_reaches_host_memory_and_nibbles() -> Result<()> {
    let packed = Buffer::from_slice(device(), &[0x21_u8, 0x43])?;
    let mut host = [0_u8; 2];
    device().scope(|scope| {
        let src = scope.input(&packed, &layout("uint4[3]:(-1)+1"))?;
        scope.relayout(&src, &mut scope.output(&mut host, &layout("uint4[3]"))?)
    })?;
    assert_eq!(host, [0x34, 0x02]);
    Ok(())
}

#[test]
fn blocked_layouts() {
    let x = ("float32[1,3]", X.1);
    let (y, _) =
        outputs(&[x], &[], ["float32[1,2,2]", UNUSED], |s, x, y, _| s.to_blocked(2, &x[0], y));
    assert_eq!(y, [3., 9., 4., 0.]);
    let y = ("float32[1,2,2]", X.1);
    let (x, _) =
        outputs(&[y], &[], ["float32[1,3]", UNUSED], |s, y, x, _| s.from_blocked(3, &y[0], x));
    assert_eq!(x, [3., 9., 4.]);
}

#[test]
fn topk_with_lengths_and_labels() {
    let integers = [("int64[1,1]", &[3][..]), ("int64[1,1,4]", &[10, 20, 30, 40])];
    let op = TopK { k: 2, largest: false, ..TopK::default() };
    let found = outputs(&[X], &integers, ["float32[1,1,2]", "int64[1,1,2]"], |s, x, y, indices| {
        s.topk(&op, &x[0], Some(&x[1]), Some(&x[2]), y, Some(indices))
    });
    assert_eq!(found, (vec![3., 4.], vec![10, 30]));
}

#[test]
fn sort_with_labels() {
    let op = Sort { descending: true, ..Sort::default() };
    let labels = ("int64[1,1,4]", &[10, 20, 30, 40][..]);
    let found = outputs(&[X], &[labels], [X.0, labels.0], |s, x, y, indices| {
        s.sort(&op, &x[0], Some(&x[1]), y, indices)
    });
    assert_eq!(found, (vec![9., 4., 3., 1.], vec![20, 30, 10, 40]));
}

#[test]
fn topk_backward_skips_a_wild_index() {
    let indices = ("int64[1,1,2]", &[2, i64::MAX][..]);
    let (dx, _) = outputs(&[GRAD], &[indices], [X.0, UNUSED], |s, x, dx, _| {
        s.topk_backward(-1, &x[0], &x[1], dx)
    });
    assert_eq!(dx, [0., 0., 5., 0.]);
}

#[test]
fn pool_and_its_gradient() {
    let op = Pool { window: &[2], indices: PoolIndices::Flat, ..Pool::default() };
    let found = outputs(&[X], &[], [GRAD.0, "int64[1,1,2]"], |s, x, y, indices| {
        s.pool(&op, &x[0], y, Some(indices))
    });
    assert_eq!(found, (vec![9., 4.], vec![1, 2]));

    let (dx, _) = outputs(&[GRAD], &[("int64[1,1,2]", &[0, 3])], [X.0, UNUSED], |s, x, dx, _| {
        s.pool_backward(&op, &x[0], None, Some(&x[1]), dx)
    });
    assert_eq!(dx, [5., 0., 0., 7.]);
    let op = Pool { indices: PoolIndices::None, ..op };
    let (dx, _) = outputs(&[GRAD, X], &[], [X.0, UNUSED], |s, x, dx, _| {
        s.pool_backward(&op, &x[0], Some(&x[1]), None, dx)
    });
    assert_eq!(dx, [0., 5., 7., 0.]);
}

/// Safe code may pass any indices, so none may become an address.
#[test]
fn pool_backward_skips_wild_indices() {
    let op = Pool { window: &[3], stride: &[1], indices: PoolIndices::Flat, ..Pool::default() };
    for wild in [4, -1, 1 << 20, i64::MIN, i64::MAX] {
        let (dx, _) =
            outputs(&[GRAD], &[("int64[1,1,2]", &[wild, 3])], [X.0, UNUSED], |s, x, dx, _| {
                s.pool_backward(&op, &x[0], None, Some(&x[1]), dx)
            });
        assert_eq!(dx[3], 7., "{wild}");
    }
}

#[test]
fn convolutions() {
    let op = Conv { stride: &[2], ..Conv::default() };
    let (y, _) = outputs(&[X, W, BIAS, GRAD], &[], [GRAD.0, UNUSED], |s, x, y, _| {
        s.conv(&op, &x[0], &x[1], Some(&x[2]), Some(&x[3]), y)
    });
    assert_eq!(y, [198., 121.]);

    let transposed = ConvTranspose { conv: op, output_padding: &[] };
    let (y, _) = outputs(&[GRAD, W, BIAS, X], &[], [X.0, UNUSED], |s, x, y, _| {
        s.conv_transpose(&transposed, &x[0], &x[1], Some(&x[2]), Some(&x[3]), y)
    });
    assert_eq!(y, [108., 159., 111., 171.]);

    let (dx, _) = outputs(&[GRAD, W], &[], [X.0, UNUSED], |s, x, dx, _| {
        s.conv_backward_data(&op, &x[0], &x[1], dx)
    });
    assert_eq!(dx, [5., 50., 7., 70.]);
    let (dw, _) = outputs(&[GRAD, X], &[], [W.0, UNUSED], |s, x, dw, _| {
        s.conv_backward_filter(&op, &x[0], &x[1], dw)
    });
    assert_eq!(dw, [43., 52.]);
}
