//! The commands and their options.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};

use crate::{
    daemon::IDLE_LIMIT,
    picture::Rect,
    tools::{export, query::Selection, read},
};

/// Eyes for text-only models: reads images for Pi, MCP clients and the shell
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
    /// Add pi-vision to Pi, or to another host
    Install(Install),
    /// Remove pi-vision from Pi or another host; the config and the library stay
    Uninstall(Install),
    /// Read images and print what they show
    Describe(Describe),
    /// Check the set-up, and prove that each model really sees
    Doctor,
    #[command(flatten)]
    Library(LibraryCommand),
    /// Serve the tools to an MCP client over standard input and output
    Mcp,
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
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
pub struct Install {
    #[command(subcommand)]
    pub host: Option<OtherHost>,
    /// For this project only
    #[arg(long, global = true)]
    pub project: bool,
    /// Use exactly this folder
    #[arg(long, global = true, value_name = "DIR", conflicts_with = "project")]
    pub into: Option<PathBuf>,
}

#[derive(Subcommand)]
pub enum OtherHost {
    /// A SKILL.md for Claude Code and similar agents
    Skill,
    /// The AstrBot plugin for remote control
    Astrbot {
        /// AstrBot's data/plugins folder
        dir: PathBuf,
    },
}

#[derive(Args)]
pub struct Describe {
    /// Image files; - is standard input
    #[arg(required = true, value_name = "IMAGE")]
    pub images: Vec<String>,
    /// What to ask of them
    #[arg(short, long, default_value_t, hide_default_value = true)]
    pub question: String,
    /// Look only at this area, in the original's pixels
    #[arg(long, value_name = "X,Y,W,H")]
    pub crop: Option<Rect>,
    /// Send the images together and compare them
    #[arg(long)]
    pub compare: bool,
    /// Ask again; the old answer stays until the new one arrives
    #[arg(long)]
    pub force: bool,
}

#[derive(Subcommand)]
pub enum LibraryCommand {
    /// Read files and folders into the library
    Read(read::Arguments),
    /// Search the library
    Query {
        #[command(flatten)]
        selection: Selection,
        /// List the pictures, each with its number of answers
        #[arg(long, conflicts_with_all = ["query", "result_id", "filename", "path", "recent"])]
        images: bool,
    },
    /// List what has been asked of an image
    Lookup { image: String },
    /// Print one answer
    Show {
        #[arg(value_name = "ID|IMAGE")]
        target: String,
        /// Which of the image's answers, as lookup numbers them
        #[arg(long, default_value_t)]
        index: u64,
    },
    /// Remove one answer, all answers for an image, or everything
    Forget {
        #[arg(value_name = "ID|IMAGE", required_unless_present = "all")]
        target: Option<String>,
        /// Only this one of the image's answers, as lookup numbers them
        #[arg(long, requires = "target")]
        index: Option<u64>,
        /// Empty the library
        #[arg(long, conflicts_with = "target")]
        all: bool,
    },
    /// Write answers to a JSON or CSV file
    Export(export::Arguments),
}
