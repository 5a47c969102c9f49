"""The reference scheme: explicit two-step Lax-Wendroff, as in Yuhn et al. (2022)."""
