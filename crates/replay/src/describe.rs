//! A captured object in words.

use clutch_capture_format::{Id, Input, Object, Program, Stage};
use clutch_names::{image_format, named};

pub fn describe(object: &Object) -> String {
    match object {
        Object::Buffer { bytes, address: None } => format!("buffer of {bytes} bytes"),
        Object::Buffer { bytes, address: Some(address) } => format!("buffer of {bytes} bytes at {address:#x}"),
        Object::SubBuffer { parent, offset, bytes } => {
            format!("sub-buffer of {bytes} bytes at {offset} in object {parent}")
        }
        Object::Image(image) => {
            let [width, height, depth] = image.size;
            let (kind, format) = (named(image.image_type), image_format(image.channel_order, image.channel_type));
            let parent = image.parent.map(|(parent, _)| format!(", over object {parent}")).unwrap_or_default();
            format!("image of {width} x {height} x {depth}, {kind}, {format}{parent}")
        }
        Object::Mipmap(image, levels) => format!("{}, in {levels} levels", describe(&Object::Image(image.clone()))),
        Object::Level { parent, level } => format!("level {level} of object {parent}"),
        Object::Pipe { packet_bytes, max_packets } => format!("pipe of {max_packets} packets of {packet_bytes} bytes"),
        Object::Program(Program { input, stage, options }) => {
            let input = match input {
                Input::Source(source) => format!("{} bytes of source", source.bytes()),
                Input::Il { module, .. } => format!("{} bytes of SPIR-V", module.bytes()),
                Input::Binary(binary) => format!("a binary of {} bytes", binary.bytes()),
                Input::Programs(ids) => format!("objects {}", Vec::from_iter(ids.iter().map(Id::to_string)).join(", ")),
            };
            let verb = match stage {
                Stage::Build => "built",
                Stage::Compile => "compiled",
                Stage::Link => "linked",
                Stage::Given => "loaded",
            };
            format!("program {verb} from {input}, with the options {options:?}")
        }
    }
}
