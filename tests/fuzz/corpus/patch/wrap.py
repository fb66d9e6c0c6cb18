# coding: shift_jis
class A:
	@classmethod
	async def f(c, x=1, /, *a, y: int=z, **k): "表"	def __init__(s): s.g()
def main(): A()
main()
if __name__ == "__main__": A.f()