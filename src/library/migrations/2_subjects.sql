-- What each answer is about: one picture, or several that were compared.
CREATE TABLE subjects (
    result INTEGER NOT NULL REFERENCES results ON DELETE CASCADE,
    position INTEGER NOT NULL,
    sha256 TEXT NOT NULL,
    filename TEXT NOT NULL,
    crop TEXT,    -- x,y,width,height
    page INTEGER, -- from 1; null for a file with only one
    PRIMARY KEY (result, position)
) STRICT, WITHOUT ROWID;
CREATE INDEX subjects_by_content ON subjects (sha256);

-- Version 1 gave a signature or an original only to a single, whole picture. Its other answers
-- may be about a crop or a comparison, so they have no subjects until they are asked for again.
INSERT INTO subjects
SELECT id, 0, sha256, filename, NULL, iif(notes GLOB '*only frame 1*' OR notes GLOB '*only page 1*', 1, NULL)
FROM results WHERE signature IS NOT NULL OR copy_of IS NOT NULL;

-- Set for a fallback's answer. Version 1 filed those as the main model's; see v1.rs.
ALTER TABLE results ADD COLUMN stood_in INTEGER NOT NULL DEFAULT 0;
UPDATE results SET stood_in = 1, variant = variant || ' ' || model
WHERE instr(notes, ' did not answer. ');

-- Version 1 took near twins for copies, and OCR that ran out of time for whole. Such rows stay
-- searchable, under a variant that no key has.
UPDATE results SET variant = 'retired ' || id WHERE copy_of IS NOT NULL OR model = 'local/ocr';

-- What paths held before, so that forgetting a path reaches all that was said of it.
CREATE TABLE past_paths (
    -- A bare file name where version 1 did not record the folder.
    path TEXT NOT NULL,
    sha256 TEXT NOT NULL,
    PRIMARY KEY (path, sha256)
) STRICT, WITHOUT ROWID;
CREATE TRIGGER remember_past AFTER UPDATE OF sha256 ON paths BEGIN
    INSERT INTO past_paths VALUES (old.path, old.sha256) ON CONFLICT DO NOTHING;
END;
INSERT OR IGNORE INTO past_paths
SELECT path, sha256 FROM run_items JOIN results ON result = id
WHERE (path, sha256) NOT IN (SELECT path, sha256 FROM paths);
INSERT OR IGNORE INTO past_paths
SELECT filename, sha256 FROM results
WHERE filename != '' AND sha256 NOT IN (SELECT sha256 FROM paths UNION SELECT sha256 FROM past_paths);

-- The last run that tried a picture and got no lasting answer. Later runs start with the others.
CREATE TABLE tries (
    sha256 TEXT PRIMARY KEY,
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE
) STRICT, WITHOUT ROWID;

-- Answers that were removed while another process kept their bytes from being erased.
CREATE TABLE unerased (answers INTEGER NOT NULL) STRICT;
