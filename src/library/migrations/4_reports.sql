-- What other agents' models were told in the place of an image. It is sent again with every
-- request of a conversation, so it never changes.
CREATE TABLE reports (
    key TEXT PRIMARY KEY,      -- for this and the next two, see agents/keys.rs
    asked TEXT NOT NULL,
    seen TEXT NOT NULL,
    sent_sha256 TEXT NOT NULL, -- of the image in the request
    sha256 TEXT NOT NULL,      -- of the picture that was read, which may be its original
    width INTEGER,             -- null if it could not be opened
    height INTEGER,
    path TEXT,                 -- of that original
    report TEXT NOT NULL,      -- JSON, reading::report::Report
    answer TEXT,               -- JSON; null for a failure, or one that another try may better
    used INTEGER NOT NULL      -- Unix time, to the day
) STRICT;
CREATE INDEX reports_by_image ON reports (sent_sha256);
CREATE INDEX reports_by_use ON reports (used);
CREATE INDEX reports_by_question ON reports (asked);
CREATE INDEX reports_by_sighting ON reports (seen);
