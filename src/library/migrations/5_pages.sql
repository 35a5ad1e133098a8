-- When a frame appears. Null for a page or a still picture.
ALTER TABLE subjects ADD COLUMN millis INTEGER;

-- A report has a list of answers, one for each page.
UPDATE reports SET answer = '[' || answer || ']' WHERE answer LIKE '{%';
