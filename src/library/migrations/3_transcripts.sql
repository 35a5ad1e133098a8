-- For OCR: a JSON array with the lines, words and boxes of each subject (ocr/transcript.rs).
ALTER TABLE results ADD COLUMN transcripts TEXT NOT NULL DEFAULT '[]';
