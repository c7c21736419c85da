"""Where Bronze's rows come from. Nothing outside this folder asks which kind a source is."""
