//! Opening the database, and bringing an older one up to date.

use std::{path::Path, time::Duration};

use rusqlite::{Connection, TransactionBehavior};

use super::Error;
use crate::{error::Code, platform};

/// Append only. The schema version is the number of these that have run.
pub(super) const MIGRATIONS: &[&str] = &[
    include_str!("migrations/1_initial.sql"),
    include_str!("migrations/2_subjects.sql"),
    include_str!("migrations/3_transcripts.sql"),
    include_str!("migrations/4_reports.sql"),
    include_str!("migrations/5_pages.sql"),
];
pub(super) const BUSY_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) fn open(file: &Path) -> Result<Connection, Error> {
    platform::create_private_dir(file.parent().unwrap_or(file))?;
    // SQLite fails rather than waits when two processes switch a new file to WAL at once.
    let opening = platform::open_private(&file.with_extension("lock"))?;
    opening.lock()?;
    // Only if new: closing any handle of it would drop the locks of our other connections.
    if !file.exists() {
        platform::open_private(file)?;
    }
    let mut connection = Connection::open(file)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    // Before anything is written.
    pending(&connection, MIGRATIONS)?;
    connection.execute_batch(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON",
    )?;
    migrate(&mut connection, MIGRATIONS)?;
    Ok(connection)
}

pub(super) fn migrate(connection: &mut Connection, migrations: &[&str]) -> Result<(), Error> {
    connection.execute_batch("PRAGMA foreign_keys = ON")?;
    connection.set_transaction_behavior(TransactionBehavior::Immediate);
    let pending = pending(connection, migrations)?;
    if !pending.is_empty() {
        let transaction = connection.transaction()?;
        pending
            .iter()
            .try_for_each(|migration| transaction.execute_batch(migration))?;
        transaction.pragma_update(None, "user_version", migrations.len() as u32)?;
        transaction.commit()?;
    }
    Ok(())
}

fn pending<'a>(connection: &Connection, migrations: &'a [&'a str]) -> Result<&'a [&'a str], Error> {
    let version: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    let cause = format!(
        "The library has schema version {version}, from a newer pi-vision, and was left untouched"
    );
    Ok(migrations
        .get(version as usize..)
        .ok_or_else(|| Code::Storage.with_fix(cause, "Upgrade pi-vision."))?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_migration_keeps_the_rows_and_a_failed_one_changes_nothing() {
        let mut connection = Connection::open_in_memory().unwrap();
        migrate(&mut connection, MIGRATIONS).unwrap();
        connection
            .execute("INSERT INTO paths VALUES ('/a.png', 'a.png', 'ab')", [])
            .unwrap();
        let add_column = "ALTER TABLE paths ADD COLUMN seen INTEGER DEFAULT 7";

        assert!(
            migrate(
                &mut connection,
                &[MIGRATIONS, &[add_column, "NOT SQL"]].concat()
            )
            .is_err()
        );
        migrate(&mut connection, &[MIGRATIONS, &[add_column]].concat()).unwrap();

        let row = connection.query_row("SELECT path, seen FROM paths", [], |row| {
            <(String, i64)>::try_from(row)
        });
        assert_eq!(row.unwrap(), ("/a.png".into(), 7));
    }
}
