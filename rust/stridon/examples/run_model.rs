//! Runs an ONNX model whose ports are float32, with 1 throughout its first input, 2 in its second,
//! and so on. Run it as `cargo run --example run_model MODEL`, or with `cuda` after that.

use stridon::{DType, Device, Input, Layout, Network, NetworkOptions, Result};

fn describe_outputs(path: &str, device: Device) -> Result<Vec<String>> {
    let mut network = Network::load(path, &NetworkOptions::on(device))?;

    let mut data = Vec::new();
    for (port, value) in network.inputs().iter().zip(1_u16..) {
        // The model leaves some extents open, such as the batch's.
        let shape: Vec<_> =
            port.shape.iter().flatten().map(|axis| axis.extent.unwrap_or(1)).collect();
        let layout = Layout::contiguous(DType::Float32, &shape)?;
        data.push((port.name.clone(), vec![f32::from(value); layout.elements()], layout));
    }
    let inputs = data.iter().map(|(name, values, layout)| Input::new(name, values, layout));
    network.run(&inputs.collect::<Result<Vec<_>>>()?, &mut [])?;

    let mut lines = Vec::new();
    for port in network.outputs() {
        let (layout, mut values) = network.output::<f32>(&port.name)?;
        values.truncate(5);
        lines.push(format!("{} is {layout}, and starts {values:?}", port.name));
    }
    Ok(lines)
}

fn main() -> Result<()> {
    let path = std::env::args().nth(1).expect("usage: run_model MODEL [DEVICE]");
    let device = std::env::args().nth(2).as_deref().unwrap_or("cpu").parse()?;
    println!("{}", describe_outputs(&path, device)?.join("\n"));
    Ok(())
}

#[cfg(test)]
#[path = "../tests/api/model.rs"]
mod model;

#[test]
fn describes_each_output() {
    let path = std::env::temp_dir().join(format!("stridon-{}.onnx", std::process::id()));
    std::fs::write(&path, model::gap_and_rise()).unwrap();
    let lines = describe_outputs(path.to_str().unwrap(), Device::Cpu);
    std::fs::remove_file(path).unwrap();
    assert_eq!(
        lines.unwrap(),
        [
            "gap is float32[1,2], and starts [-1.0, -1.0]",
            "rise is float32[1,2], and starts [0.0, 0.0]"
        ]
    );
}
