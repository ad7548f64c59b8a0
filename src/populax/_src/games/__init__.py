"""The catalogue: one game a file, written with the public interface alone."""
