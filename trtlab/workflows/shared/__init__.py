"""What all workflows share: the manners of a result, the runners of a job, and a fair timing of engines."""
