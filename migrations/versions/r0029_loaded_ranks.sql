ALTER TABLE corpus ADD ranks_loaded boolean NOT NULL DEFAULT false;  -- then nothing computes them unasked
