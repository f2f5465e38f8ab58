//! The functions whose accuracy rests most on the device's own instructions, against the host's.

use anyhow::{Result, anyhow, ensure};
use gl_sharing::Cl;
use opencl3::kernel::Kernel;
use opencl3::program::Program;
use vk_sharing::opencl::has_extension;

const SAMPLES: usize = 20_000;

/// An expression in `a`, `b` and `c`, its value, and the error in ULP that OpenCL allows.
type Function = (&'static str, fn(f64, f64, f64) -> f64, f64);

/// The second `fma` gives what rounding takes from a product, and so is 0 if it is not fused.
const FLOAT_FUNCTIONS: [Function; 10] = [
    ("fma(a, b, c)", |a, b, c| (a as f32).mul_add(b as f32, c as f32).into(), 0.0),
    ("fma(a, b, -(a * b))", |a, b, _| a * b - f64::from(a as f32 * b as f32), 0.0),
    ("a / b", |a, b, _| (a as f32 / b as f32).into(), 0.0),
    ("sqrt(a)", |a, _, _| (a as f32).sqrt().into(), 0.0),
    ("sin(a * 1024)", |a, _, _| (a * 1024.0).sin(), 4.0),
    ("tan(a)", |a, _, _| a.tan(), 5.0),
    ("exp(a)", |a, _, _| a.exp(), 3.0),
    ("log(a)", |a, _, _| a.ln(), 3.0),
    ("pow(a, b)", |a, b, _| a.powf(b), 16.0),
    ("atan2(a, b)", |a, b, _| a.atan2(b), 6.0),
];

/// The host's last three are themselves out by up to 1 ULP, which their limits include.
const DOUBLE_FUNCTIONS: [Function; 7] = [
    ("fma(a, b, c)", |a, b, c| a.mul_add(b, c), 0.0),
    ("fma(a, b, -(a * b))", |a, b, _| a.mul_add(b, -(a * b)), 0.0),
    ("a / b", |a, b, _| a / b, 0.0),
    ("sqrt(a)", |a, _, _| a.sqrt(), 0.0),
    ("sin(a * 1024)", |a, _, _| (a * 1024.0).sin(), 5.0),
    ("exp(a)", |a, _, _| a.exp(), 4.0),
    ("log(a)", |a, _, _| a.ln(), 4.0),
];

pub fn arithmetic() -> Result<String> {
    let cl = Cl::first()?;
    check(&cl, ("float", f32::EPSILON.into()), |value| value as f32, &FLOAT_FUNCTIONS)?;
    if !has_extension(&cl.device, "cl_khr_fp64") {
        return Ok(format!("{} float functions within their limits", FLOAT_FUNCTIONS.len()));
    }
    check(&cl, ("double", f64::EPSILON), |value| value, &DOUBLE_FUNCTIONS)?;
    Ok(format!("{} float and {} double functions within their limits", FLOAT_FUNCTIONS.len(), DOUBLE_FUNCTIONS.len()))
}

fn check<T: Copy + Default + Into<f64>>(
    cl: &Cl,
    (name, epsilon): (&str, f64),
    narrow: fn(f64) -> T,
    functions: &[Function],
) -> Result<()> {
    // These lie evenly between 1/8 and 16 on a logarithmic scale, and have all their bits.
    let input = |index| narrow(((index as f64 * std::f64::consts::SQRT_2).fract() * 7.0 - 3.0).exp2());
    let inputs = Vec::from_iter((0..SAMPLES * 3).map(|index| input(index * index % 1_000_003)));
    let stores = functions.iter().map(|(expression, ..)| format!("*out++ = {expression};")).collect::<String>();
    let source = format!(
        "kernel void k(global const {name} *in, global {name} *out) {{
            in += get_global_id(0) * 3, out += get_global_id(0) * {};
            {name} a = in[0], b = in[1], c = in[2];
            {stores}
        }}",
        functions.len()
    );
    let program = Program::create_and_build_from_source(&cl.context, &source, "-cl-fp32-correctly-rounded-divide-sqrt");
    let kernel = Kernel::create(&program.map_err(|log| anyhow!(log))?, "k")?;
    let results = cl.room::<T>(SAMPLES * functions.len())?;
    cl.run(&kernel, [SAMPLES], None, &[&cl.buffer(&inputs)?, &results])?;

    for (inputs, results) in inputs.as_chunks::<3>().0.iter().zip(cl.read(&results)?.chunks(functions.len())) {
        let [a, b, c] = inputs.map(T::into);
        for (&(expression, function, limit), &result) in functions.iter().zip(results) {
            let (result, expected) = (result.into(), function(a, b, c));
            let ulp = expected.abs().log2().floor().exp2() * epsilon;
            ensure!(
                (result - expected).abs() <= limit * ulp,
                "in {name}, {expression} is {result:e} and not {expected:e}, for a = {a:e}, b = {b:e} and c = {c:e}"
            );
        }
    }
    Ok(())
}
