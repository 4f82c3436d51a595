"""The paper's two-stage method and its joint likelihood: straight-line markers."""
