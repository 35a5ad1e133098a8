CREATE TABLE results (
    -- Never reused, so an id that an agent still holds cannot come to mean another answer.
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    sha256 TEXT NOT NULL,
    -- A digest of what was asked and of whom: question, crop, model, endpoint, namespace.
    variant TEXT NOT NULL,
    filename TEXT NOT NULL,
    question TEXT NOT NULL,
    model TEXT NOT NULL,
    summary TEXT NOT NULL,
    tags TEXT NOT NULL,  -- JSON array
    notes TEXT NOT NULL, -- JSON array
    -- The token limit at which the answer was cut off, if it was.
    cut_off_at INTEGER,
    time TEXT NOT NULL,
    -- Null unless a model saw this very picture, whole.
    signature BLOB,
    -- The answer that this one repeats, for a recompressed or shrunken copy.
    copy_of INTEGER REFERENCES results ON DELETE CASCADE,
    text TEXT NOT NULL,
    UNIQUE (sha256, variant)
) STRICT;
CREATE INDEX results_by_time ON results (time);
CREATE INDEX results_by_original ON results (copy_of) WHERE copy_of IS NOT NULL;
CREATE INDEX results_by_variant ON results (variant);

-- What each path held when it was last read.
CREATE TABLE paths (
    path TEXT PRIMARY KEY,
    filename TEXT NOT NULL,
    sha256 TEXT NOT NULL
) STRICT, WITHOUT ROWID;
CREATE INDEX paths_by_content ON paths (sha256);

CREATE TABLE runs (id INTEGER PRIMARY KEY AUTOINCREMENT) STRICT;
CREATE TABLE run_items (
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    position INTEGER NOT NULL,
    result INTEGER NOT NULL REFERENCES results ON DELETE CASCADE,
    path TEXT NOT NULL,
    PRIMARY KEY (run, position)
) STRICT, WITHOUT ROWID;
CREATE INDEX run_items_by_result ON run_items (result);

-- Filled with the output of terms.rs; the rowid is the result's id.
CREATE VIRTUAL TABLE search USING fts5 (
    gist, body, content = '', contentless_delete = 1, tokenize = 'porter unicode61 remove_diacritics 2'
);
CREATE TRIGGER unindex AFTER DELETE ON results BEGIN
    DELETE FROM search WHERE rowid = old.id;
END;
