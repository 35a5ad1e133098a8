//! The commands and their options.

use std::{ffi::OsString, path::PathBuf};

use clap::{
    Args, Parser, Subcommand,
    builder::{OsStringValueParser, TypedValueParser},
};

use crate::{
    daemon::IDLE_LIMIT,
    document::Pages,
    library::export::Format,
    paths::PathText,
    picture::{Point, Rect},
    tools::{export, query::Selection, read},
};

/// Eyes for text-only models: reads images for Pi, other agents and the shell
#[derive(Parser)]
#[command(version)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    /// Print one JSON object
    #[arg(long, global = true)]
    pub json: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// Add pi-vision to Pi, or to another program
    Install(Install),
    /// Remove pi-vision from Pi or another program; the config and the library stay
    Uninstall(Install),
    /// Read images and print what they show
    Describe(Describe),
    /// Measure positions, sizes and colours in a screenshot, on this machine
    Measure(Measure),
    /// Check the set-up, and prove that each model really sees
    Doctor,
    #[command(flatten)]
    Library(LibraryCommand),
    /// Serve the tools to an MCP client over standard input and output
    Mcp {
        /// Pass them through from the `run` that wrote this file
        #[arg(long, hide = true)]
        attach: Option<PathBuf>,
    },
    /// Run claude or codex once, so that it takes images on a text-only model
    Run {
        /// claude or codex, and its own arguments
        #[arg(
            required = true,
            trailing_var_arg = true,
            allow_hyphen_values = true,
            value_name = "AGENT"
        )]
        command: Vec<OsString>,
    },
    /// Serve a base URL that stands for a model's own, and turns each image into text
    Proxy {
        /// The base URL that the client would use otherwise
        #[arg(long, value_name = "URL")]
        upstream: String,
        /// By default, one that stays the same for this upstream
        #[arg(long)]
        port: Option<u16>,
    },
    /// Drive Pi from a chat
    #[command(subcommand)]
    Remote(crate::remote::Command),
    /// Run the daemon in the foreground
    Serve {
        /// By default, any free port
        #[arg(long, default_value_t, hide_default_value = true)]
        port: u16,
        /// Exit after this long without work
        #[arg(long, default_value_t = IDLE_LIMIT.as_secs())]
        idle_seconds: u64,
    },
    /// Start the daemon; Pi does this by itself
    Start,
    /// Stop the daemon
    Stop,
    /// Show whether the daemon is running
    Status,
    /// Decode one file for another pi-vision process
    #[command(hide = true)]
    Decode,
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
pub struct Install {
    #[command(subcommand)]
    pub integration: Option<Integration>,
    /// For this project only
    #[arg(long, global = true)]
    pub project: bool,
    /// Use exactly this folder
    #[arg(long, global = true, value_name = "DIR", conflicts_with = "project")]
    pub into: Option<PathBuf>,
}

#[derive(Subcommand)]
pub enum Integration {
    /// A SKILL.md for Claude Code and similar agents
    Skill,
    /// The OpenCode plugin
    Opencode,
    /// The AstrBot plugin for remote control
    Astrbot {
        /// AstrBot's data/plugins folder
        dir: PathBuf,
    },
}

#[derive(Args)]
pub struct Describe {
    /// Pictures, PDFs, SVGs or videos; - is standard input
    #[arg(required = true, value_name = "IMAGE", value_parser = file_name())]
    pub images: Vec<String>,
    /// What to ask of them
    #[arg(short, long, default_value_t, hide_default_value = true)]
    pub question: String,
    /// Look only at this area, in the original's pixels
    #[arg(long, value_name = "X,Y,W,H")]
    pub crop: Option<Rect>,
    /// These pages or frames, as in 2-4, 1,5 or 10-
    #[arg(long, alias = "page")]
    pub pages: Option<Pages>,
    /// Send the images together and compare them
    #[arg(long)]
    pub compare: bool,
    /// Ask only this one of the configured models, or local/ocr
    #[arg(long, value_name = "ID")]
    pub model: Option<String>,
    /// Ask again; the old answer stays until the new one arrives
    #[arg(long)]
    pub force: bool,
}

#[derive(Args)]
pub struct Measure {
    /// An image file; - is standard input
    #[arg(value_parser = file_name())]
    pub image: String,
    /// Where this label is, and a point to click
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub find: Option<String>,
    /// The colour at this point; may be repeated
    #[arg(long, value_name = "X,Y")]
    pub at: Vec<Point>,
    /// Measure only this area; figures stay in the original's pixels
    #[arg(long, value_name = "X,Y,W,H")]
    pub crop: Option<Rect>,
    /// This page or frame; by default, the first
    #[arg(long, alias = "page", value_name = "N")]
    pub pages: Option<Pages>,
    /// Draw the boxes on a copy of the picture
    #[arg(short, long, value_name = "FILE.png")]
    pub output: Option<PathBuf>,
}

#[derive(Subcommand)]
pub enum LibraryCommand {
    /// Read files and folders into the library
    Read(Read),
    /// Search the library
    Query {
        #[command(flatten)]
        selection: Selection,
        /// List the pictures, each with its number of answers
        #[arg(long, conflicts_with_all = ["query", "result_id", "filename", "path", "recent"])]
        images: bool,
    },
    /// List what has been asked of an image
    Lookup {
        #[arg(value_parser = file_name())]
        image: String,
    },
    /// Print one answer
    Show {
        #[arg(value_name = "ID|IMAGE", value_parser = file_name())]
        target: String,
        /// Which of the image's answers, as lookup numbers them; by default, its description
        #[arg(long)]
        index: Option<u64>,
    },
    /// Remove one answer, all that was said of an image or its path, or everything
    Forget {
        #[arg(value_name = "ID|IMAGE", value_parser = file_name(), required_unless_present = "all")]
        target: Option<String>,
        /// Only this one of the image's answers, as lookup numbers them
        #[arg(long, requires = "target")]
        index: Option<u64>,
        /// Empty the library
        #[arg(long, conflicts_with = "target")]
        all: bool,
    },
    /// Write answers to a JSON or CSV file
    Export(Export),
}

#[derive(Args)]
pub struct Read {
    /// Files and folders, read in this order
    #[arg(required = true, value_name = "PATH", value_parser = file_name())]
    paths: Vec<String>,
    /// What to ask of each picture
    #[arg(short, long)]
    question: Option<String>,
    /// Ask again; the old answer stays until the new one arrives
    #[arg(long)]
    force: bool,
    /// Follow up on this answer, for the picture that it was about
    #[arg(long, value_name = "ID")]
    previous: Option<String>,
    /// Send at most this many pictures to the model; needed for more than 2000
    #[arg(long)]
    limit: Option<usize>,
    /// These pages or frames of each file that has several, as in 2-4 or 1-
    #[arg(long)]
    pages: Option<Pages>,
    /// Also read the PDFs, SVGs and videos in folders
    #[arg(long)]
    documents: bool,
}

impl From<Read> for read::Arguments {
    fn from(read: Read) -> Self {
        Self {
            paths: read.paths,
            question: read.question,
            force_reread: read.force,
            previous_result_id: read.previous,
            limit: read.limit,
            pages: read.pages,
            documents: read.documents,
        }
    }
}

#[derive(Args)]
pub struct Export {
    #[command(flatten)]
    selection: Selection,
    /// By default, what the file's name says, or JSON
    #[arg(long)]
    format: Option<Format>,
    /// - is standard output; by default, vision_export_TIME in this folder
    #[arg(short, long, value_name = "FILE")]
    output: Option<String>,
    /// Replace the file if it exists
    #[arg(long, visible_alias = "force")]
    overwrite: bool,
}

impl From<Export> for export::Arguments {
    fn from(export: Export) -> Self {
        Self {
            selection: export.selection,
            fmt: export.format,
            output_path: export.output,
            overwrite: export.overwrite,
        }
    }
}

/// A name that is not UTF-8 goes on as a `file:` URL.
fn file_name() -> impl TypedValueParser<Value = String> {
    OsStringValueParser::new().try_map(|name| match name.into_string() {
        Ok(name) => Ok(name),
        Err(name) => std::path::absolute(name).map(|path| PathText::of(&path).to_string()),
    })
}
