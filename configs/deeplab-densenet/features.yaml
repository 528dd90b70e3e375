# The pooled features diagnose better than the paper's 1,000 outputs, and cost the same.
features: pooled
