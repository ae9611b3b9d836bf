"""The tooling around the course: the command, the grader, the book, the slides and the frame."""
