//! The environment variables that a winner depends on. No system call shows which are read.

use std::collections::BTreeSet;

use tunewright_engine::store::{ABSENT, Dependency, Fields, digest};

use crate::flags::is_like;

/// They steer compilers and runtimes. `*` is any text.
const STEERING: &str = "CC CXX FC AS LD AR NVCC CUDACXX CUDAHOSTCXX CUDAARCHS *FLAGS LDLIBS LIBS \
    CPATH *_INCLUDE_PATH *LIBRARY_PATH COMPILER_PATH GCC_EXEC_PREFIX PKG_CONFIG_PATH CMAKE_* \
    LD_PRELOAD LD_BIND_NOW GLIBC_TUNABLES MALLOC_* MIMALLOC_* TCMALLOC_* *SAN_OPTIONS \
    *_NUM_THREADS *_MAX_THREADS OMP_* GOMP_* KMP_* MKL_* OPENBLAS_* BLIS_* TBB_* DNNL_* ONEDNN_* \
    OMPI_MCA_* I_MPI_* MPICH_* UCX_* CUDA_HOME CUDA_PATH CUDA_LAUNCH_BLOCKING CUDA_MODULE_LOADING \
    CUDA_DEVICE_* CUDA_FORCE_PTX_JIT *_VISIBLE_DEVICES CUBLAS_* NVIDIA_TF32_OVERRIDE HSA_* HIP_* \
    TRITON_* PYTORCH_*_CONF TORCHINDUCTOR_* TORCH_CUDA_ARCH_LIST JAX_* NUMBA_* PYTHONPATH PYTHONHOME \
    PYTHONOPTIMIZE PYTHONHASHSEED PYTHONMALLOC PYTHON_GIL PYTHON_JIT RUSTC RUSTC_WRAPPER \
    RUSTUP_TOOLCHAIN CARGO_PROFILE_* CARGO_BUILD_* GOMAXPROCS GOGC GOMEMLIMIT GOAMD64 GODEBUG \
    JAVA_HOME JAVA_OPTS *JAVA_OPTIONS JAVA_TOOL_OPTIONS CLASSPATH NODE_OPTIONS NODE_PATH JULIA_* \
    DOTNET_* LC_ALL LC_COLLATE LC_CTYPE LANG";

/// They differ from one shell or job to the next, and say nothing about the work. What `PATH`
/// finds counts in its place.
const INCIDENTAL: &str = "_ PATH PWD OLDPWD HOME USER LOGNAME SHELL SHLVL HOSTNAME TERM COLUMNS LINES \
    DISPLAY TMPDIR TMP TEMP MAKEFLAGS MFLAGS MAKELEVEL CARGO_MAKEFLAGS SSH_* XDG_* TUNEWRIGHT_*";

/// They describe the machine, and so are not asked of another that takes its winners.
const LOCAL: &str = "*PATH *HOME *_ROOT *_DIR *_PREFIX *_VISIBLE_DEVICES LANG LC_*";

/// How far before a name the `env` of `getenv("`, `os.environ.get("` or `env::var_os("` may begin.
const REACH: usize = 20;

fn is_among(patterns: &str, name: &str) -> bool {
    let mut patterns = patterns.split_ascii_whitespace();
    patterns.any(|pattern| is_like(name, pattern))
}

/// The digest of each variable of this process.
pub fn environment() -> Fields {
    let digests = std::env::vars_os().filter_map(|(name, value)| {
        Some((name.into_string().ok()?, digest([value.as_encoded_bytes()])))
    });
    digests.collect()
}

/// The dependencies on the `named` variables, and on the steering ones that `environment` has.
pub fn dependencies<'a>(named: impl Iterator<Item = &'a str>, environment: &'a Fields) -> Fields {
    let set = environment.keys().map(String::as_str);
    let names = named.chain(set.filter(|name| is_among(STEERING, name)));
    let entries = names
        .filter(|name| !is_among(INCIDENTAL, name))
        .filter_map(|name| {
            let dependency = match is_among(LOCAL, name) {
                true => Dependency::SystemVariable(name),
                false => Dependency::Variable(name),
            };
            // A steering one is looked for anyway, so it is listed only while it is set.
            let unset = (!is_among(STEERING, name)).then(|| ABSENT.to_owned());
            Some((
                dependency.to_string(),
                environment.get(name).cloned().or(unset)?,
            ))
        });
    entries.collect()
}

/// Adds the variables that `text` may read: words that are written as in `$N` or `getenv("N")`, and
/// words in capitals that `environment` has.
pub fn find_named(text: &[u8], environment: &Fields, named: &mut BTreeSet<String>) {
    let is_binary = text.contains(&0);
    let mut start = 0;
    for word in text.split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_') {
        let before = &text[start - REACH.min(start)..start];
        start += word.len() + 1;
        if word.first().is_none_or(u8::is_ascii_digit) {
            continue;
        }
        let after = text.get(start..).unwrap_or_default();
        let has_env = |text: &[u8]| text.windows(3).any(|it| it.eq_ignore_ascii_case(b"env"));
        // Make's conditionals, but not the preprocessor's.
        let line = before
            .rsplit(|byte| *byte == b'\n')
            .next()
            .unwrap_or_default();
        let is_looked_up = match before {
            _ if matches!(
                line.trim_ascii(),
                b"ifdef" | b"ifndef" | b"else ifdef" | b"else ifndef"
            ) =>
            {
                true
            }
            [.., b'$'] | [.., b'$', b'{' | b'('] => true,
            [.., b'"' | b'\'' | b'{'] => {
                let is_member = after.starts_with(b" in ") || after.starts_with(b" not in ");
                has_env(before) || (is_member && has_env(&after[..REACH.min(after.len())]))
            }
            _ => before.ends_with(b"env."),
        };
        let Ok(word) = str::from_utf8(word) else {
            continue;
        };
        let is_set =
            || !word.bytes().any(|it| it.is_ascii_lowercase()) && environment.contains_key(word);
        if (is_looked_up && !is_binary) || is_set() {
            named.insert(word.to_owned());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variables_are_found_as_each_language_reads_them() {
        let text = r#"$A ${B:-1} $(C) getenv("D"); os.environ.get('E') $ENV{F} process.env.G
            and neither the constant H nor "I", but SET, and not $1"#;
        let mut named = BTreeSet::new();
        let environment = Fields::from([("SET".into(), "1".into())]);
        find_named(text.as_bytes(), &environment, &mut named);
        assert_eq!(Vec::from_iter(named).join(" "), "A B C D E ENV F G SET");
    }
}
