//! The C statements for each step. `support.c` has what they use.

use anyhow::Result;
use clutch_capture_format::{Action, Arg, Data, Id, Image, Input, Launch, Object, Program, Reader, Shape, Span, Stage};

/// A range of `data.bin`.
pub struct Stored {
    pub position: u64,
    pub bytes: u64,
}

type Store<'a> = &'a mut dyn FnMut(&Data) -> Result<Stored>;

impl Stored {
    fn pointer(&self) -> String {
        format!("data({}, {})", self.position, self.bytes)
    }

    /// The same, with the program's pointers moved to where their buffers are now.
    fn pointer_for(&self, span: &Span) -> String {
        match span.shape {
            Shape::Linear => format!("relocate({}, {}, {})", self.pointer(), self.bytes, span.origin[0]),
            Shape::Rect { row_pitch, slice_pitch } => {
                let (origin, region) = (xyz(span.origin), xyz(span.region));
                format!("relocate_box({}, {origin}, {region}, {row_pitch}, {slice_pitch})", self.pointer())
            }
            Shape::Texels => self.pointer(),
        }
    }
}

/// A C string literal with exactly these bytes.
pub fn literal(bytes: &[u8]) -> String {
    let escape = |&byte: &u8| match byte {
        // Two question marks could start a trigraph.
        b'"' | b'\\' | b'?' => format!("\\{}", byte as char),
        b'\n' => "\\n".into(),
        b' '..=b'~' => (byte as char).into(),
        _ => format!("\\{byte:03o}"),
    };
    format!("\"{}\"", bytes.iter().map(escape).collect::<String>())
}

fn xyz([x, y, z]: [u64; 3]) -> String {
    format!("XYZ({x}, {y}, {z})")
}

fn origin(span: &Span) -> String {
    let [x, y, z] = span.origin;
    if span.shape == Shape::Texels { format!("TEXEL({}, {x}, {y}, {z})", span.object) } else { xyz(span.origin) }
}

fn memory(id: Id) -> String {
    format!("objects[{id}].memory")
}

fn program(id: Id) -> String {
    format!("objects[{id}].program")
}

pub fn create(id: Id, object: &Object, reader: &Reader, store: Store<'_>) -> Result<Vec<String>> {
    let over = |bytes: u64, pointer: &str| {
        format!("clCreateBuffer(context, CL_MEM_USE_HOST_PTR, {bytes}, {pointer}, &status)")
    };
    let call = match *object {
        Object::Buffer { bytes, address: None } => {
            format!("clCreateBuffer(context, CL_MEM_READ_WRITE, {bytes}, NULL, &status)")
        }
        Object::Buffer { bytes, address: Some(address) } => {
            over(bytes, &format!("allocate_shared(&objects[{id}], {bytes}, {address:#x})"))
        }
        Object::SubBuffer { parent, offset, bytes } => format!(
            "objects[{parent}].pointer ? {} : clCreateSubBuffer({}, 0, CL_BUFFER_CREATE_TYPE_REGION, \
             &(cl_buffer_region){{{offset}, {bytes}}}, &status)",
            over(bytes, &format!("objects[{parent}].pointer + {offset}")),
            memory(parent),
        ),
        Object::Image(ref image) => create_image(image, 0),
        Object::Mipmap(ref image, levels) => create_image(image, levels),
        Object::Level { parent, level } => format!("name_level(&objects[{id}], {}, {level})", memory(parent)),
        Object::Pipe { packet_bytes, max_packets } => {
            format!("clCreatePipe(context, 0, {packet_bytes}, {max_packets}, NULL, &status)")
        }
        Object::Program(ref recipe) => return build(&program(id), recipe, reader, store),
    };
    Ok(vec![format!("MAKE({}, {call});", memory(id))])
}

fn create_image(image: &Image, levels: u32) -> String {
    let Image { flags, image_type, channel_order, channel_type, size: [width, height, depth], parent } = *image;
    let parent = parent.map(|(parent, pitch)| format!(", .image_row_pitch = {pitch}, .buffer = {}", memory(parent)));
    let rest = parent.or((levels > 0).then(|| format!(", .num_mip_levels = {levels}"))).unwrap_or_default();
    format!(
        "clCreateImage(context, {flags:#x}, &(cl_image_format){{{channel_order:#x}, {channel_type:#x}}}, \
         &(cl_image_desc){{.image_type = {image_type:#x}, .image_width = {width}, .image_height = {height}, \
         .image_depth = {depth}, .image_array_size = {depth}{rest}}}, NULL, &status)"
    )
}

fn build(target: &str, recipe: &Program, reader: &Reader, store: Store<'_>) -> Result<Vec<String>> {
    let options = literal(recipe.options.as_bytes());
    let mut statements = match &recipe.input {
        // In the program itself, where it can be edited.
        Input::Source(source) => {
            let source = reader.data(source)?;
            let lines = source.split_inclusive(|&byte| byte == b'\n').map(|line| format!("    {}", literal(line)));
            let start = format!("MAKE({target}, clCreateProgramWithSource(context, 1, (const char *[]){{\"\"");
            [start].into_iter().chain(lines).chain(["}, NULL, &status));".into()]).collect()
        }
        Input::Il { module, constants } => {
            let module = store(module)?;
            let made = format!("clCreateProgramWithIL(context, {}, {}, &status)", module.pointer(), module.bytes);
            let set = |(id, value): &(u32, Vec<u8>)| {
                let value = format!("{}, {}", value.len(), literal(value));
                format!("CHECK(clSetProgramSpecializationConstant({target}, {id}, {value}));")
            };
            [format!("MAKE({target}, {made});")].into_iter().chain(constants.iter().map(set)).collect()
        }
        Input::Binary(binary) => {
            let binary = store(binary)?;
            let binary = format!("(size_t[]){{{}}}, (const unsigned char *[]){{{}}}", binary.bytes, binary.pointer());
            vec![format!("MAKE({target}, clCreateProgramWithBinary(context, 1, &device, {binary}, NULL, &status));")]
        }
        Input::Programs(ids) => {
            let list = ids.iter().map(|&id| program(id)).collect::<Vec<_>>().join(", ");
            let inputs = format!("{}, (cl_program[]){{{list}}}", ids.len());
            vec![format!("{target} = clLinkProgram(context, 0, NULL, {options}, {inputs}, NULL, NULL, &status);")]
        }
    };
    let status = match recipe.stage {
        Stage::Build => format!("clBuildProgram({target}, 0, NULL, {options}, NULL, NULL)"),
        Stage::Compile => format!("clCompileProgram({target}, 0, NULL, {options}, 0, NULL, NULL, NULL, NULL)"),
        Stage::Link | Stage::Given => "status".into(),
    };
    statements.push(format!("show_log({target}, {status});"));
    Ok(statements)
}

/// `origin` names the frame and the call.
pub fn command(origin: &str, action: &Action, store: Store<'_>) -> Result<Vec<String>> {
    Ok(match action {
        Action::Write(span, data) => vec![write(span, &store(data)?)],
        Action::Read(span, data, _) => {
            let (captured, what) = (store(data)?, literal(format!("{origin}, object {}", span.object).as_bytes()));
            let compare = format!("compare({what}, {}, {});", captured.pointer_for(span), captured.bytes);
            vec![transfer("Read", span, &format!("room({})", captured.bytes)), compare]
        }
        Action::Copy { source, target } => vec![copy(source, target)],
        Action::Fill { buffer, offset, bytes, pattern } => {
            let pattern =
                format!("relocate((char[]){{{}}}, {len}, {offset}), {len}", literal(pattern), len = pattern.len());
            vec![enqueue("FillBuffer", &format!("{}, {pattern}, {offset}, {bytes}", memory(*buffer)))]
        }
        Action::Launch(kernel) => launch(kernel),
    })
}

fn enqueue(command: &str, arguments: &str) -> String {
    format!("CHECK(clEnqueue{command}(queue, {arguments}, 0, NULL, NULL));")
}

pub fn write(span: &Span, data: &Stored) -> String {
    transfer("Write", span, &data.pointer_for(span))
}

fn transfer(verb: &str, span: &Span, host: &str) -> String {
    let (origin, region, [rows, slices]) = (origin(span), xyz(span.region), span.pitches());
    let (noun, place) = match span.shape {
        Shape::Linear => ("Buffer", format!("{}, {}", span.origin[0], span.region[0])),
        Shape::Rect { .. } => ("BufferRect", format!("{origin}, XYZ(0, 0, 0), {region}, {rows}, {slices}, 0, 0")),
        Shape::Texels => ("Image", format!("{origin}, {region}, 0, 0")),
    };
    enqueue(&format!("{verb}{noun}"), &format!("{}, CL_TRUE, {place}, {host}", memory(span.object)))
}

fn copy(source: &Span, target: &Span) -> String {
    let (from, to, region) = (origin(source), origin(target), xyz(source.copied_region(target)));
    let (from_offset, to_offset) = (source.origin[0], target.origin[0]);
    let ([from_rows, from_slices], [to_rows, to_slices]) = (source.pitches(), target.pitches());
    let (command, places) = match (source.shape, target.shape) {
        (Shape::Linear, Shape::Linear) => ("CopyBuffer", format!("{from_offset}, {to_offset}, {}", source.region[0])),
        (Shape::Texels, Shape::Texels) => ("CopyImage", format!("{from}, {to}, {region}")),
        (Shape::Texels, _) => ("CopyImageToBuffer", format!("{from}, {region}, {to_offset}")),
        (_, Shape::Texels) => ("CopyBufferToImage", format!("{from_offset}, {to}, {region}")),
        _ => ("CopyBufferRect", format!("{from}, {to}, {region}, {from_rows}, {from_slices}, {to_rows}, {to_slices}")),
    };
    enqueue(command, &format!("{}, {}, {places}", memory(source.object), memory(target.object)))
}

fn launch(launch: &Launch) -> Vec<String> {
    let set = |(index, arg): (usize, &Arg)| {
        let value = match *arg {
            Arg::Value(ref value) => format!("{0}, relocate((char[]){{{1}}}, {0}, 0)", value.len(), literal(value)),
            Arg::Memory(id) => format!("sizeof(cl_mem), &{}", memory(id)),
            Arg::Null => "sizeof(cl_mem), NULL".into(),
            Arg::Local { bytes } => format!("{bytes}, NULL"),
            Arg::Sampler { normalized, addressing_mode, filter_mode } => {
                format!("sizeof(cl_sampler), sampler({}, {addressing_mode:#x}, {filter_mode:#x})", u8::from(normalized))
            }
            Arg::SamplerWith(ref properties) => {
                let list: String = properties.iter().map(|word| format!("{word:#x}, ")).collect();
                format!("sizeof(cl_sampler), sampler_with((cl_sampler_properties[]){{{list}0, 0}})")
            }
            Arg::Pointer { buffer, offset } => {
                let pointer = format!("objects[{buffer}].pointer + {offset}");
                return format!("CHECK(clSetKernelArgSVMPointer(kernel, {index}, {pointer}));");
            }
        };
        format!("CHECK(clSetKernelArg(kernel, {index}, {value}));")
    };
    let name = literal(launch.kernel.as_bytes());
    let made = format!("MAKE(kernel, clCreateKernel({}, {name}, &status));", program(launch.program));
    let (offset, global, local) = (xyz(launch.offset), xyz(launch.global), launch.local.map_or("NULL".into(), xyz));
    let run = format!("CHECK(launch({}, {offset}, {global}, {local}));", launch.dimensions);
    [made].into_iter().chain(launch.args.iter().enumerate().map(set)).chain([run]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_literal_cannot_end_early_or_change_its_bytes() {
        assert_eq!(literal(b"a\"\\??/\n\r\x001\xff"), r#""a\"\\\?\?/\n\015\0001\377""#);
    }
}
