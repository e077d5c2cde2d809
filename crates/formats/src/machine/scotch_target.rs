//! Converts Scotch target architecture files to gamap's shape syntax.

use gamap_model::{Result, bail};

/// Returns the shape that equals a Scotch `tleaf`, `torus2D`, `torus3D`, `torusXD`, `hcub` or `cmplt` target.
pub fn convert_target_to_shape(text: &str) -> Result<String> {
    let mut tokens = text.split_whitespace();
    let architecture = tokens.next().unwrap_or_default().to_ascii_lowercase();
    let expected_parameters = match architecture.as_str() {
        "tleaf" => "the level count, then a size and a cost for each level",
        "torus2d" => "2 sizes",
        "torus3d" => "3 sizes",
        "torusxd" => "the dimension count, then a size for each dimension",
        "hcub" => "one dimension count of at most 32",
        "cmplt" => "one size",
        _ => bail!(
            Unsupported,
            "the target architecture is `{architecture:.40}`; expected tleaf, torus2D, torus3D, torusXD, hcub or cmplt"
        ),
    };
    let parameters: Vec<u64> = tokens.map(parse_parameter).collect::<Result<_>>()?;
    let format_torus = |sizes: &[u64]| format!("torus:{}", join_integers(sizes, "x"));
    Ok(match (architecture.as_str(), parameters.as_slice()) {
        ("tleaf", [level_count, levels @ ..]) if levels.len() as u64 == 2 * level_count => {
            // Scotch lists the outermost level first, and each cost is the increment over the levels inside it.
            let (mut sizes, mut distances) = (Vec::new(), Vec::new());
            for &[size, cost] in levels.as_chunks().0.iter().rev() {
                sizes.push(size);
                distances.push(distances.last().unwrap_or(&0) + cost);
            }
            format!("tree:{}:{}", join_integers(&sizes, "x"), join_integers(&distances, ","))
        }
        ("torus2d", sizes @ [_, _]) | ("torus3d", sizes @ [_, _, _]) => format_torus(sizes),
        ("torusxd", [dimension_count, sizes @ ..]) if sizes.len() as u64 == *dimension_count => format_torus(sizes),
        ("hcub", &[dimension_count @ ..=32]) => format_torus(&vec![2; dimension_count as usize]),
        ("cmplt", [size]) => format!("tree:{size}:1"),
        _ => bail!(
            Syntax,
            "the parameters of {architecture} are `{:.80}`; expected {expected_parameters}",
            join_integers(&parameters, " ")
        ),
    })
}

fn parse_parameter(token: &str) -> Result<u64> {
    match token.parse::<u32>() {
        Ok(value) => Ok(value.into()),
        Err(_) => bail!(Syntax, "the target parameter is `{token:.40}`; expected an integer from 0 to {}", u32::MAX),
    }
}

fn join_integers(integers: &[u64], separator: &str) -> String {
    integers.iter().map(u64::to_string).collect::<Vec<_>>().join(separator)
}
