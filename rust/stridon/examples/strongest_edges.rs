//! Finds the three strongest rising edges in a signal: a convolution, then a top-k, with one wait
//! for both. Run it as `cargo run --example strongest_edges`, or with `cuda` after that.

use stridon::{Activation, Buffer, Conv, DType, Device, Layout, Result, TopK};

fn strongest_edges(device: Device) -> Result<Vec<i64>> {
    let signal = Buffer::from_slice(device, &[0_f32, 2., 2., 1., 8., 8., 3., 7., 7., 6.])?;
    let filter = Buffer::from_slice(device, &[-1_f32, 1.])?;
    let mut rises = Buffer::<f32>::zeroed(device, 9)?;
    let mut values = Buffer::<f32>::zeroed(device, 3)?;
    let mut places = Buffer::<i64>::zeroed(device, 3)?;
    let row = |dtype, length| Layout::contiguous(dtype, &[1, 1, length]);

    // The scope borrows the buffers until the device has finished with them.
    device.scope(|scope| {
        let signal = scope.input(&signal, &row(DType::Float32, 10)?)?;
        let filter = scope.input(&filter, &row(DType::Float32, 2)?)?;
        let mut rises = scope.output(&mut rises, &row(DType::Float32, 9)?)?;
        let mut values = scope.output(&mut values, &row(DType::Float32, 3)?)?;
        let mut places = scope.output(&mut places, &row(DType::Int64, 3)?)?;

        let conv = Conv { activation: Activation::Relu, ..Conv::default() };
        scope.conv(&conv, &signal, &filter, None, None, &mut rises)?;
        let topk = TopK { k: 3, ..TopK::default() };
        scope.topk(&topk, &rises, None, None, &mut values, Some(&mut places))
    })?;
    places.to_vec()
}

fn main() -> Result<()> {
    let device = std::env::args().nth(1).as_deref().unwrap_or("cpu").parse()?;
    println!("The strongest edges follow samples {:?}", strongest_edges(device)?);
    Ok(())
}

#[test]
fn finds_the_edges() {
    assert_eq!(strongest_edges(Device::Cpu), Ok(vec![3, 6, 0]));
}
