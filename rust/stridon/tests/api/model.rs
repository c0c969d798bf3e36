//! A tiny ONNX model, written as a protocol buffer.

fn varint(value: usize) -> Vec<u8> {
    if value < 128 {
        vec![value as u8]
    } else {
        [vec![value as u8 | 128], varint(value >> 7)].concat()
    }
}

fn number(field: u8, value: usize) -> Vec<u8> {
    [vec![field << 3], varint(value)].concat()
}

fn bytes(field: u8, contents: impl AsRef<[u8]>) -> Vec<u8> {
    let contents = contents.as_ref().to_vec();
    [vec![field << 3 | 2], varint(contents.len()), contents].concat()
}

/// The ValueInfoProto of a float32[n,2].
fn port(name: &str) -> Vec<u8> {
    let shape = [bytes(1, bytes(2, "n")), bytes(1, number(1, 2))].concat();
    let tensor = [number(1, 1), bytes(2, shape)].concat();
    [bytes(1, name), bytes(2, bytes(1, tensor))].concat()
}

/// The ModelProto of gap = a - b and rise = relu(gap).
pub fn gap_and_rise() -> Vec<u8> {
    let graph = [
        bytes(1, [bytes(1, "a"), bytes(1, "b"), bytes(2, "gap"), bytes(4, "Sub")].concat()),
        bytes(1, [bytes(1, "gap"), bytes(2, "rise"), bytes(4, "Relu")].concat()),
        bytes(11, port("a")),
        bytes(11, port("b")),
        bytes(12, port("gap")),
        bytes(12, port("rise")),
    ];
    [number(1, 8), bytes(7, graph.concat()), bytes(8, number(2, 17))].concat()
}
