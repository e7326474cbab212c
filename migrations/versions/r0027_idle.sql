-- A batch whose rows are all sums is not summed again.
ALTER TABLE tallies ADD summed boolean NOT NULL DEFAULT false;
CREATE INDEX tallies_batch ON tallies (batch_id);
CREATE INDEX tallies_steps ON tallies (batch_id) WHERE NOT summed;

-- Running processes look for these few each second.
CREATE INDEX batches_halted ON batches (id) WHERE cancelled OR paused IS NOT NULL;
CREATE INDEX batches_hidden ON batches (expires_at) WHERE expires_at IS NOT NULL;
CREATE INDEX batches_listening ON batches (id) WHERE receivers ? 'documents.changed';
