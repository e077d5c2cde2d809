//! Replay of standard input, so that every run reads the same data.

use std::{
    fs::File,
    io::{self, IsTerminal, PipeWriter, Read, Seek, SeekFrom, Write},
    os::fd::AsFd,
    path::{Path, PathBuf},
    process::Stdio,
    thread,
};

const COPY_BUFFER_BYTES: usize = 1 << 14;

/// This process's standard input, by the way in which it can be replayed.
pub(super) enum StdinReplay {
    /// Inherited, without replay.
    Terminal,
    /// Rewound to `start_offset` before each run.
    Seekable { file: File, start_offset: u64 },
    /// Recorded during the first run.
    Pipe { recording_path: PathBuf },
}

impl StdinReplay {
    pub fn new(scratch_directory: &Path) -> io::Result<Self> {
        let mut file = File::from(io::stdin().as_fd().try_clone_to_owned()?);
        if file.is_terminal() {
            return Ok(Self::Terminal);
        }
        Ok(match file.stream_position() {
            Ok(start_offset) => Self::Seekable { file, start_offset },
            Err(_) => Self::Pipe { recording_path: scratch_directory.join("input") },
        })
    }

    /// Returns the standard input for the next run.
    pub fn prepare_input(&mut self) -> io::Result<Stdio> {
        match self {
            Self::Terminal => Ok(Stdio::inherit()),
            Self::Seekable { file, start_offset } => {
                // A duplicated descriptor shares its offset with standard input.
                file.seek(SeekFrom::Start(*start_offset))?;
                Ok(Stdio::inherit())
            }
            Self::Pipe { recording_path } if recording_path.exists() => Ok(File::open(recording_path)?.into()),
            // The pipe may never close, so it is recorded while the first run reads it, and not in advance.
            Self::Pipe { recording_path } => {
                let recording = File::create(recording_path)?;
                let (reader, writer) = io::pipe()?;
                thread::spawn(move || tee_stdin(recording, writer));
                Ok(reader.into())
            }
        }
    }
}

fn tee_stdin(mut recording: File, mut pipe: PipeWriter) -> io::Result<()> {
    let mut buffer = [0; COPY_BUFFER_BYTES];
    while let length @ 1.. = io::stdin().read(&mut buffer)? {
        recording.write_all(&buffer[..length])?;
        pipe.write_all(&buffer[..length])?;
    }
    Ok(())
}
