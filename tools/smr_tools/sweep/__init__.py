"""Fails each instrument in turn: on a healthy plant, in each accident, and in a faulty start-up."""
